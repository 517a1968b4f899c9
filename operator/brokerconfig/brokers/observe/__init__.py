"""Reads Kubernetes, the brokers and DNS for one pass."""
