"""Datasets, jobs and their queue, in SQLite or Postgres. No other code changes a job's status."""
