"""A result as a Python user holds it."""
