"""Where a study runs: profiles, the clusters that they describe, and batch jobs."""
