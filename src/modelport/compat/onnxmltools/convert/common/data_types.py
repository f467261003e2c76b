"""The type classes, under their old path."""

from modelport.compat.data_types import *  # noqa: F403
