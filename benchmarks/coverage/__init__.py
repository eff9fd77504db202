"""How often the default interval covers, and the default test rejects, on simulated data."""
