"""Tracks and their tallies."""
