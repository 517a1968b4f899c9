"""Talks to the admin port of each node."""
