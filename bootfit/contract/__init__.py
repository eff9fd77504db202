"""What callers send, and what they get back. Every layer shares these types."""
