"""The wire format of UnregisterBroker, which kafka-python does not have."""
