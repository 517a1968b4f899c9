"""Adds, removes and replaces the voters of a dynamic quorum, one at a time."""
