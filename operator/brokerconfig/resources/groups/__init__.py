"""Consumer groups, as a resource kind. One resource is a group in some BrokerUser's `spec.groups`."""
