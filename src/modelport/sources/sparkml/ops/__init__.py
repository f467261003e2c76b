"""Importing this fills the registry of Spark's stages."""

from modelport.sources.sparkml.ops import (
    assembly,
    classifiers,
    clustering,
    encoding,
    regressors,
    terms,
    tokenizers,
    trees,
    vectors,
)

__all__ = [
    "assembly",
    "classifiers",
    "clustering",
    "encoding",
    "regressors",
    "terms",
    "tokenizers",
    "trees",
    "vectors",
]
