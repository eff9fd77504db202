"""The intervals. Each name of `IntervalName` is a file here that holds its `METHOD`."""
