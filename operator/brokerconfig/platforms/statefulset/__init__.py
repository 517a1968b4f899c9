"""Brokers in the pods of StatefulSets that have opted in."""
