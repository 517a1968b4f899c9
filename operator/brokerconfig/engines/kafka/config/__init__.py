"""Kafka's configuration: its keys, its file format and the rules between keys. No I/O with a broker."""
