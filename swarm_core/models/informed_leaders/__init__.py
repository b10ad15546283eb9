"""A group in the plane that follows its informed members."""
