"""Reconciles the QueuePolicies of a cluster, a batch of queues at a time."""
