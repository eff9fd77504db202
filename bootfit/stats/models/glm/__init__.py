"""What the generalized linear models share."""
