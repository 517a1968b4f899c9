"""Moving replicas between brokers: a drain, or a rebalance."""
