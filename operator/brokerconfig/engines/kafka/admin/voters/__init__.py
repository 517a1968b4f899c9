"""The voters of a dynamic quorum."""
