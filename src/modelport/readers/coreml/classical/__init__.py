"""The classical models. Importing this fills the registry."""

from modelport.readers.coreml.classical import predictors, transforms

__all__ = ["predictors", "transforms"]
