"""The API's routes. Each parses, calls one operation and answers."""
