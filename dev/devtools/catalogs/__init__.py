"""Generators of the key catalogs, one module per engine."""
