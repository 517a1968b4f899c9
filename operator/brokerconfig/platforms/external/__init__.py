"""Brokers that somebody else runs, found by an address."""
