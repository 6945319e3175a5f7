"""From the summaries of periods to estimates, alerts and a verdict."""
