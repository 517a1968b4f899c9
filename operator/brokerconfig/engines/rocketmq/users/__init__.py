"""Users, their ACLs and their subscription groups."""
