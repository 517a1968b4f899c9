"""Judges writes: denies what is wrong in the object itself, and warns of what depends on its siblings.

Flux dry-runs each object against the old state of the others, so a denial on their account would
block a commit that is valid as a whole.
"""
