apiVersion: v2
name: brokerconfig
description: A Kubernetes operator that keeps message brokers on the configuration in Git
type: application
version: 0.1.0
appVersion: "0.1.0"
# The webhooks need matchConditions.
kubeVersion: ">=1.30.0-0"
