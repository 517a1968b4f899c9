"""BrokerUsers: logins, ACLs, quotas and Secrets."""
