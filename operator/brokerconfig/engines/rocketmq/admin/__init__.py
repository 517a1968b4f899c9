"""Talks to brokers, name servers and controllers."""
