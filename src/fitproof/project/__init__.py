"""What every command runs within: its settings file, its outputs and the seal."""
