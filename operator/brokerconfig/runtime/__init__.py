"""The operator as a process: watches, webhooks, leader election and probes."""
