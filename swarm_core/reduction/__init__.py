"""Turn tallies, of bursts or of recorded series, into estimates with standard errors."""
