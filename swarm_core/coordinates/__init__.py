"""Coarse variables, and the cells into which they are cut."""
