"""A table of an outside database as Parquet, so that it takes the same path as a file."""
