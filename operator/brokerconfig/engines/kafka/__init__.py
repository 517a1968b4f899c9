"""Apache Kafka 4 in KRaft mode."""

BROKER = "broker"
CONTROLLER = "controller"
IS_USUAL = True
"""The command line takes an address to be Kafka's, unless it is told otherwise."""
