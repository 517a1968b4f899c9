"""Talks to Kafka: kafka-python's protocol classes over asyncio."""
