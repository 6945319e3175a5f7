"""The first fitproof.toml of a project, proposed from its data."""
