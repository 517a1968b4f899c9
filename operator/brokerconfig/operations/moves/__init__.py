"""Moving replicas between brokers: a drain, a rebalance, or another number of replicas."""
