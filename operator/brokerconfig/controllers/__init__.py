"""The work queue and the reconcilers that it drives."""
