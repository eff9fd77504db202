"""Bootstrap inference on regressions."""

__version__ = "0.1.0"
