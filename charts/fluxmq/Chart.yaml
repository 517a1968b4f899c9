apiVersion: v2
name: fluxmq
description: FluxMQ with embedded etcd, configured and restarted by brokerconfig
type: application
version: 0.1.0
appVersion: "sha-ee7d59d"
kubeVersion: ">=1.30.0-0"
