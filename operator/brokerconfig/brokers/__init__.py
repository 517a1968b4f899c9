"""One pass over a BrokerCluster and its overrides: observe, plan, apply, status."""
