"""Reads and changes queues."""
