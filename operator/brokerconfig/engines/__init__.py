"""What differs between brokers. `interface` is all that the rest of the operator knows of them."""
