"""One module a figure. Its `plate(results)` gives a Sheet, or None if there is nothing to show."""
