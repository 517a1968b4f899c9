"""The permission bits of a broker and of a topic. A route has those that both have."""

PERMISSION = "brokerPermission"

INHERIT = 1
WRITE = 2
READ = 4
