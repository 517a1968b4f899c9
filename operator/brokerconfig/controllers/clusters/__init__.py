"""Reconciles a BrokerCluster together with its overrides: observe, plan, act, report."""
