"""Pure decisions: from specs to the desired state, and from that and an observation to a plan."""
