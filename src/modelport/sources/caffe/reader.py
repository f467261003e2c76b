"""Reads Caffe models into a program."""

from __future__ import annotations

from pathlib import Path

from modelport.core.errors import ModelportError, quoted
from modelport.ir.program import Program
from modelport.sources.caffe import CaffeOptions, net, ops, prototxt, schema

__all__ = ["ops", "read"]  # importing the first ones registers their operators


def read(source: Path, options: CaffeOptions) -> Program:
    with source.open("rb") as file:
        is_binary = any(byte < 9 for byte in file.read(4096))
    if is_binary or source.suffix == ".caffemodel":
        # It holds layers too, but by field numbers, which mean other things in each fork.
        raise ModelportError(
            f"{quoted(source)} holds the weights of a Caffe model. "
            "Convert the model's .prototxt, and give this file with --weights."
        )
    if options.caffe_proto is None:
        net_class = schema.net_class()
    else:
        from modelport.sources.caffe import forks

        net_class = forks.net_class(options.caffe_proto, options.trust)
    return net.build(source.stem, prototxt.read_layers(source, net_class), options)
