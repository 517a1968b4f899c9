"""Queues, which Kafka calls topics."""
