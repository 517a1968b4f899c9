"""Reading where replicas are, and moving them."""
