"""What lives inside a broker: one controller, and a folder for each kind."""
