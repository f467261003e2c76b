"""One reader for each source format, imported only when that format is met."""
