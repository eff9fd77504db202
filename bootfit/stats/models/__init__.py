"""The models. Every name of `ModelName` is a file here that holds its `ESTIMATOR`."""
