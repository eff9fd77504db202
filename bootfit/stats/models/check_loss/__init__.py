"""Fits that minimise the check loss."""
