"""A particle in a double well."""
