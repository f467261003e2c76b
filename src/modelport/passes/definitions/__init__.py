"""Operators of the standard in terms of simpler ones, for any target or opset that lacks them.

The standard defines many operators so itself, and `ir.functions.expand` builds those.
"""
