"""What the tabular readers share. Each part computes in the float type of its input."""
