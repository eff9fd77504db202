"""The compiled inner loops. Each has a slow, obvious twin in the tests."""
