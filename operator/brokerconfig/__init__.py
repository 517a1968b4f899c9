"""Keeps message brokers on the configuration in Git."""
