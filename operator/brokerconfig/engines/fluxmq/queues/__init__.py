"""Queues, which each node defines for itself."""
