"""What a project keeps between commands: its settings, gates, runs, seals and histories."""
