"""The coarse equation, and what follows from it."""
