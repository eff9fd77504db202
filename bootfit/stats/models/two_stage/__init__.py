"""Two-stage least squares, for a linear model with instruments."""
