"""The stick-slip model."""
