"""The least-squares fit, and its refits."""
