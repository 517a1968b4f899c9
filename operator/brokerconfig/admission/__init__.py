"""Judges writes: denies faults of the object itself, and warns of faults that depend on its siblings.

Flux dry-runs each object against the old state of the others. So a denial that depends on a sibling would
block a commit that is valid as a whole.
"""
