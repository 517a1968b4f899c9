"""Refuses a scale-down, an eviction or an image that a cluster cannot take. It may ask the brokers."""
