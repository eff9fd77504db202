"""The quantities that a job estimates."""
