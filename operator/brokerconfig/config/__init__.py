"""Layers, merging and validation: specs in, each broker's wanted keys out."""
