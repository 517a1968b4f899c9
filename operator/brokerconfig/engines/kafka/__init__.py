"""Apache Kafka 4 in KRaft mode."""
