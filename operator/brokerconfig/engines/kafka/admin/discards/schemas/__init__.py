"""The wire formats of the calls about groups that kafka-python does not have."""
