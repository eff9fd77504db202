"""The ways to draw a replicate."""
