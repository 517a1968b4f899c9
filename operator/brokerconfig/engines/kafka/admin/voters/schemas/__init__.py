"""The wire formats of the calls about voters, which kafka-python does not have."""
