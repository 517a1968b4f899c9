"""From what an engine's importer has found to resources that pass `validate`."""
