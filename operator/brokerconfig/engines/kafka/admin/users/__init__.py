"""Reads and changes Kafka's SCRAM logins and ACLs."""
