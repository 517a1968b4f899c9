# `make generate` copies these templates into each broker chart, and renames broker.* to kafka.* and so on.
# Each of those charts defines broker.name, and the four parts of the pod that templates/_pod.tpl lists.
apiVersion: v2
name: library
description: The templates that the kafka, rocketmq and fluxmq charts share
type: library
version: 0.1.0
