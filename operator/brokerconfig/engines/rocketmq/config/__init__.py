"""RocketMQ's configuration: its keys, its two file formats and the rules between keys."""
