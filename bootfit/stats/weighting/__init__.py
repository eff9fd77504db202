"""Weights that are learnt from the rows, and so are learnt again in each resample."""
