"""Decides whether a Paddle folder, which is code, may be run without `--trust`."""
