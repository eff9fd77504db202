"""Intervals. Each also gives the p-value that agrees with it."""
