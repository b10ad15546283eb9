"""A group that chooses between two directions."""
