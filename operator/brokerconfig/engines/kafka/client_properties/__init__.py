"""The client.properties of Kafka's Java tools, and of librdkafka."""
