"""Graph in, same function out."""
