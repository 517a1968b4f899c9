apiVersion: v2
name: kafka
description: Apache Kafka in KRaft mode, configured and restarted by brokerconfig
type: application
version: 0.1.0
appVersion: "4.3.1"
kubeVersion: ">=1.30.0-0"
