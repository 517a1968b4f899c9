"""Drives brokers in the sandbox as a user would, for the demo and the end-to-end tests.

What the brokers run is read with their own tools, never with the operator's client.
"""
