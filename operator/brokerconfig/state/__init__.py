"""The ledgers, which hold what cannot be observed, and the Secrets that store them."""
