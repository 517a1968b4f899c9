"""Refuses a scale-down or an eviction that a cluster cannot take. Unlike admission, it asks the brokers."""
