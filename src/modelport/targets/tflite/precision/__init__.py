"""Smaller models: float16 weights, and int8 by LiteRT's specification of quantisation."""
