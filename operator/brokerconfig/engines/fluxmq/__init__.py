"""FluxMQ: an MQTT and AMQP broker with durable queues, clustered through an embedded etcd."""
