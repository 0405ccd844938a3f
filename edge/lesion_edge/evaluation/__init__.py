"""Scoring predictions over a data set, and reporting the scores."""
