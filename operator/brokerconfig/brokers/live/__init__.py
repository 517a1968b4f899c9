"""What changes on a running broker with no restart."""
