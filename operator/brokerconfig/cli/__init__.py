"""The `brokerconfig` command."""
