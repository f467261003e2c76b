"""Errors, files and progress: what every other package may use."""
