"""RocketMQ: the Rust broker and Apache's Java broker, which speak one protocol."""

NAMES = ("rocketmq", "rocketmq-rust")
