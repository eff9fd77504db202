"""The models. Each name of `ModelName` is a file here that holds its `ESTIMATOR`."""
