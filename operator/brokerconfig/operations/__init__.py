"""What disrupts a cluster. Each operation is a state machine in a folder of its own."""
