"""Apache Kafka 4 in KRaft mode."""

BROKER = "broker"
CONTROLLER = "controller"
