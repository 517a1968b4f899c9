image: docker.io/bitnami/kafka:4.0.2
controller: {replicaCount: 3, controllerOnly: false, minId: 0}
broker: {replicaCount: 0, minId: 100}
overrideConfiguration: {}
