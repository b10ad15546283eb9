"""From tallies to estimates, their errors and a verdict."""
