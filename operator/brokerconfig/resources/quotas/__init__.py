"""Client quotas, as a resource kind. One resource is all the quotas of one client."""
