"""The conversion functions of X2Paddle, and the folder that it writes."""

from modelport.compat.x2paddle import convert

__all__ = ["convert"]
