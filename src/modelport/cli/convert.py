"""`modelport convert`."""

from __future__ import annotations

import os
import re
import tempfile
import time
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from modelport.cli import display, flags
from modelport.cli.flags import Texts, flag, option
from modelport.cli.plugins import load_plugins
from modelport.cli.verify import EXIT_STATUS


class Target(StrEnum):
    onnx = "onnx"
    paddle = "paddle"


class Int8(StrEnum):
    dynamic = "dynamic"
    static = "static"
    weights = "weights"


def convert(
    source: flags.Source,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="OUT", help="Default: the source's name, in this folder."
        ),
    ] = None,
    to: Annotated[Target, typer.Option(help="The target.")] = Target.onnx,
    opset: Annotated[
        int | None, option("N", "The ONNX opset. Default: 21, or an ONNX source's own.")
    ] = None,
    verify: Annotated[
        bool, flag("--verify", "Run source and result, and write nothing if they differ.")
    ] = False,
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
    optimize: Annotated[
        bool, typer.Option(" /--no-optimize", show_default=False, help="Skip the clean-up passes.")
    ] = True,
    dynamic_batch: flags.DynamicBatch = False,
    fp16: Annotated[bool, flag("--fp16", "Store and compute in float16 where it is safe.")] = False,
    fp16_io: Annotated[
        bool, flag("--fp16-io", "As --fp16, with float16 inputs and outputs too.")
    ] = False,
    int8: Annotated[
        Int8 | None,
        typer.Option(
            help="Quantise: dynamic for transformers, static for CNNs, weights for size alone.",
            show_default=False,
        ),
    ] = None,
    int4: Annotated[
        bool, flag("--int4", "Store the weights of matrix products in 4 bits.")
    ] = False,
    keep_float32: Annotated[
        Texts, option("NAME,...", "Operators or layers that --fp16, --int8 and --int4 leave alone.")
    ] = None,
    data: flags.Data = None,
    scales: Annotated[
        Texts, option("TENSOR=SCALE:ZERO,...", "Scales and zero points for --int8 static.")
    ] = None,
    tolerance: flags.Tolerance = None,
    inference_model: Annotated[
        bool, flag("--inference-model", "Also export for Paddle Inference. Needs Paddle.")
    ] = False,
    plugin: flags.Plugin = None,
    custom_ops: flags.CustomOps = None,
    extra_opset: flags.ExtraOpset = None,
    trust: flags.Trust = False,
    json: flags.Json = False,
) -> None:
    """Convert a model to ONNX or PaddlePaddle."""
    keywords = flags.keywords(locals(), "output", "to", "inference_model", "verify", "report")
    is_paddle, is_reduced = to is Target.paddle, fp16 or fp16_io or int8 or int4
    if inference_model and not is_paddle:
        raise typer.BadParameter("it goes with --to paddle", param_hint="--inference-model")
    if is_paddle and (is_reduced or opset is not None):
        hint = "--fp16, --int8 or --int4" if is_reduced else "--opset"
        raise typer.BadParameter("it goes with --to onnx", param_hint=hint)
    verify, started, verification = verify or report is not None, time.perf_counter(), None
    output = output or Path(_stem(source) + ("_paddle" if is_paddle else ".onnx"))
    if report is not None and report.resolve() == output.resolve():
        raise typer.BadParameter("it names the same file as --output", param_hint="--report")
    if verify and not (is_reduced and data):  # then they are for the verification alone
        keywords |= {"data": None, "tolerance": None}
    with display.working(json):
        from modelport import api
        from modelport.verification.results import VerificationError

        load_plugins(plugin)
        model = api.convert(source, **keywords)
        if verify:
            with tempfile.TemporaryDirectory(prefix="modelport-") as scratch:
                trial = model.save_paddle(scratch).files[0].parent if is_paddle else None
                verification = model.verify(trial, data=data, tolerance=tolerance, report=report)
            if verification.status == "failed":
                raise VerificationError(verification)
        summary = (
            model.save_paddle(output, inference_model=inference_model)
            if is_paddle
            else model.save(output)
        )
    if json:
        display.show_json(summary, format=model.source_format, verification=verification)
    else:
        kind, seconds = (
            "Paddle" if is_paddle else f"ONNX, opset {summary.opset}",
            time.perf_counter() - started,
        )
        display.show_summary(
            summary, f"{source} ({model.source_format}) -> {output} ({kind}) in {seconds:.1f} s"
        )
        if verification is not None:
            display.show_text(str(verification))
    raise typer.Exit(0 if verification is None else EXIT_STATUS[verification.status])


def _stem(source: Path) -> str:
    """The source's name without its ending. A link keeps its own name, not that of its target."""
    name = Path(os.path.abspath(source)).name  # noqa: PTH100
    return Path(re.sub(r"(\.tar)?\.(gz|bz2|xz|zip)$", "", name)).stem
