"""One writer for each target. Each picks its own passes."""
