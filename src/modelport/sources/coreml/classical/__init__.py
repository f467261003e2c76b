"""The classical models. Importing this fills the registry."""

from modelport.sources.coreml.classical import predictors, transforms

__all__ = ["predictors", "transforms"]
