"""Measured tracks: their clock, their cleaning, and the counting of their pairs."""
