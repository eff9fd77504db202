"""Celery workers, which lease units of work from the store."""
