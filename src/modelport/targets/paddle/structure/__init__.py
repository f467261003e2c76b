"""Turns the one list of statements that the operators write into classes, as the source has them.

`tree` places the sublayers and weights, `sizes` has each module measure its own tensors, `calls`
moves statements into their modules, `variables` names what is left in each, `idioms` shortens them,
and `classes` writes one class for all modules that are alike.
"""
