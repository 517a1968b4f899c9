"""FluxMQ's keys, their rules, and the YAML that holds them."""
