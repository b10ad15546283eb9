"""Agent rules: scalar Python that is traced into terms, and compiled onto vector lanes."""
