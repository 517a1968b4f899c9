"""What Kafka's users, ACLs and client files may be. Nothing here does I/O."""
