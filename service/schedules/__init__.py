"""Schedules: when they are due, and how they fire."""
