"""The options that several commands share. Each has the name of its keyword in the Python API."""

from __future__ import annotations

from enum import Enum
from pathlib import Path
from typing import Annotated, Any

import typer


def option(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text, show_default=False)


def flag(name: str, text: str) -> Any:
    return typer.Option(name, help=text)


def keywords(arguments: dict[str, Any], *own: str) -> dict[str, Any]:
    """A command's arguments as the API takes them. An option may be repeated, or hold commas."""
    passed = {k: v for k, v in arguments.items() if k not in (*own, "source", "plugin", "json")}
    passed |= {k: ",".join(v) for k, v in passed.items() if isinstance(v, list)}
    return passed | {k: v.value for k, v in passed.items() if isinstance(v, Enum)}


Texts = list[str] | None

Source = Annotated[
    Path,
    typer.Argument(metavar="SOURCE", help="A model file or folder. Its content tells the format."),
]
Inputs = Annotated[
    Texts, option("NAME[SHAPE],...", "Tensors to start from, and shapes to pin: x[N,224,224,3].")
]
Outputs = Annotated[Texts, option("NAME,...", "Tensors to end at.")]
Rename = Annotated[Texts, option("OLD=NEW,...", "New names for inputs and outputs.")]
InputsAsNchw = Annotated[Texts, option("NAME,...", "Inputs to make channels-first.")]
OutputsAsNchw = Annotated[Texts, option("NAME,...", "Outputs to make channels-first.")]
Signature = Annotated[str | None, option("NAME", "The signature or function to read.")]
Tags = Annotated[Texts, option("TAG,...", "The tags of a SavedModel's graph.")]
Weights = Annotated[Path | None, option("FILE", "The .caffemodel for a .prototxt.")]
CaffeProto = Annotated[Path | None, option("FILE", "The caffe.proto of a fork of Caffe.")]
Sample = Annotated[
    Path | None, option("FILE", "CSV, Parquet or .npz that shows the input's columns and types.")
]
Zipmap = Annotated[bool, flag("--zipmap", "Give probabilities as a map for each row.")]
RawScores = Annotated[bool, flag("--raw-scores", "Give scores before the link function.")]
Float32 = Annotated[
    bool, flag("--float32", "Use no doubles in a tabular model. Gives up exactness.")
]
DynamicBatch = Annotated[bool, flag("--dynamic-batch", "Make a fixed batch size dynamic.")]
Dequantize = Annotated[
    bool, flag("--dequantize", "Make a float model from a quantised TFLite one.")
]
DropAsserts = Annotated[bool, flag("--drop-asserts", "Leave out a TensorFlow graph's Asserts.")]
ZeroState = Annotated[
    bool, flag("--zero-state", "Start a TFLite model's recurrent cells from zero in each run.")
]
Data = Annotated[
    Path | None, option("FILE", "Real inputs to calibrate or verify on: NumPy, CSV, Parquet.")
]
Tolerance = Annotated[float | None, option("ERROR", "The largest relative error that is accepted.")]
Report = Annotated[Path | None, option("FILE.html", "Verify, and write a page about the result.")]
Plugin = Annotated[
    list[Path] | None, option("FILE", "A Python file that calls modelport.register.")
]
CustomOps = Annotated[Texts, option("NAME[:DOMAIN],...", "Operators to pass through as they are.")]
ExtraOpset = Annotated[
    Texts, option("DOMAIN,...", "Allow com.microsoft or ai.onnx.contrib operators.")
]
Trust = Annotated[bool, flag("--trust", "Let the model file run code, as a pickle does.")]
Json = Annotated[bool, flag("--json", "Print the result, or the error, as JSON.")]
