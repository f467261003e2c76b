"""The Python interface: `convert`, `verify`, `inspect`, `Model` and plugins."""
