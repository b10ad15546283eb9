"""Fill the bins along q with weighted walkers, with no long run."""
