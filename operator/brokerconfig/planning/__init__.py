"""Pure decisions: from specs to what is wanted, and from that and what is seen to a plan."""
