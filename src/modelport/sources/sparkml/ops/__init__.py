"""Importing this fills the registry of Spark's stages."""

from modelport.sources.sparkml.ops import (
    assembly,
    classifiers,
    clustering,
    encoding,
    regressors,
    sql,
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
    "sql",
    "terms",
    "tokenizers",
    "trees",
    "vectors",
]
