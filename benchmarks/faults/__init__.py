"""Strikes a running service, and checks that no result changes by a bit."""
