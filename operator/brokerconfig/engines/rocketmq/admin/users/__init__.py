"""Users, ACLs and subscription groups on the brokers."""
