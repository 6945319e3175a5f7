"""fitproof.toml, gate policy and the run store."""
