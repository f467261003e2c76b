"""Runs a source and its result side by side, and finds where they part."""
