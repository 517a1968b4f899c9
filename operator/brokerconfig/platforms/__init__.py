"""Where brokers run."""
