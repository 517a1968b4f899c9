apiVersion: v2
name: rocketmq
description: RocketMQ, with the Rust broker or Apache's Java broker, configured and restarted by brokerconfig
type: application
version: 0.1.0
kubeVersion: ">=1.30.0-0"
