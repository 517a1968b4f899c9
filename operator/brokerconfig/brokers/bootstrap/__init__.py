"""How a cluster comes under management: first boot, adoption, a lost ledger and empty volumes."""
