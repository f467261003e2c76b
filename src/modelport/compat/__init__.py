"""The calls of the converters that modelport replaces, as thin layers over `convert`."""
