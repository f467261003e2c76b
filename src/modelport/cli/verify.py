"""`modelport verify`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from modelport.cli import display, flags
from modelport.cli.plugins import load_plugins

EXIT_STATUS = {"passed": 0, "failed": 1, "not verified": 3}


def verify(
    source: flags.Source,
    converted: Annotated[
        Path, typer.Argument(metavar="CONVERTED", help="An ONNX file or a Paddle folder.")
    ],
    data: flags.Data = None,
    tolerance: flags.Tolerance = None,
    report: flags.Report = None,
    inputs: flags.Inputs = None,
    outputs: flags.Outputs = None,
    rename: flags.Rename = None,
    inputs_as_nchw: flags.InputsAsNchw = None,
    outputs_as_nchw: flags.OutputsAsNchw = None,
    signature: flags.Signature = None,
    tags: flags.Tags = None,
    weights: flags.Weights = None,
    caffe_proto: flags.CaffeProto = None,
    sample: flags.Sample = None,
    zipmap: flags.Zipmap = False,
    raw_scores: flags.RawScores = False,
    float32: flags.Float32 = False,
    dequantize: flags.Dequantize = False,
    zero_state: flags.ZeroState = False,
    drop_asserts: flags.DropAsserts = False,
    dynamic_batch: flags.DynamicBatch = False,
    plugin: flags.Plugin = None,
    custom_ops: flags.CustomOps = None,
    extra_opset: flags.ExtraOpset = None,
    trust: flags.Trust = False,
    json: flags.Json = False,
) -> None:
    """Run a model and its conversion on the same inputs, and compare.

    Give those of the options below that it was converted with. The exit status is 0 if it passed,
    1 if it failed, and 3 if it could not be verified.
    """
    keywords = flags.keywords(locals())
    with display.working(json):
        from modelport import api

        load_plugins(plugin)
        result = api.verify(source, **keywords)
    display.show_json(result) if json else display.show_text(str(result))
    raise typer.Exit(EXIT_STATUS[result.status])
