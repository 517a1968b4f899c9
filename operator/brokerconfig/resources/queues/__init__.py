"""From QueuePolicies and what the brokers report to what must change, one queue at a time."""
