apiVersion: v2
name: kafka
description: >-
  A stand-in for Bitnami's Kafka chart 32.4.4, with its names, labels, listeners, logins, users, mounts and quorum.
  Its scripts are our own.
version: 32.4.4
