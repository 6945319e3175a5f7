"""What every command returns: estimates, findings and checks, as data."""
