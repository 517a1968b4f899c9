"""Raising feature levels, which finishes an upgrade of the brokers.

`planning` decides when, and `reporting` says which levels are in force and which could be raised.
"""
