"""Reads and changes topics."""
