"""Writes every generated file, or checks that the committed ones are current."""
