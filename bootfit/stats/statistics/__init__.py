"""The numbers that a resample gives directly: coefficients, sums, averages and quantiles."""
