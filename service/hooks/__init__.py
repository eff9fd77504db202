"""Hooks: who may use them, and how they are called."""
