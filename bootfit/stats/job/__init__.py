"""A job's steps, its stages, and which of its options go together."""
