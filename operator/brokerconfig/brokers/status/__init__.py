"""From a plan to the statuses of a cluster and its overrides."""
