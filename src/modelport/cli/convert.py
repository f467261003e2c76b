"""`modelport convert`."""

from __future__ import annotations

import time
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from modelport.cli import display
from modelport.cli.plugins import load_plugins


class Target(StrEnum):
    onnx = "onnx"
    paddle = "paddle"


class Int8(StrEnum):
    dynamic = "dynamic"
    static = "static"
    weights = "weights"


def _option(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text, show_default=False)


def _flag(name: str, text: str) -> Any:
    return typer.Option(name, help=text)


Texts = list[str] | None


def convert(
    source: Annotated[
        Path, typer.Argument(help="A model file or folder. Its content tells the format.")
    ],
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="OUT", help="Default: the source's name, in this folder."
        ),
    ] = None,
    to: Annotated[Target, typer.Option(help="The target.")] = Target.onnx,
    opset: Annotated[
        int | None, _option("N", "The ONNX opset. Default: 21, or an ONNX source's own.")
    ] = None,
    inputs: Annotated[
        Texts,
        _option("NAME[SHAPE],...", "Tensors to start from, and shapes to pin: x[N,224,224,3]."),
    ] = None,
    outputs: Annotated[Texts, _option("NAME,...", "Tensors to end at.")] = None,
    rename: Annotated[Texts, _option("OLD=NEW,...", "New names for inputs and outputs.")] = None,
    inputs_as_nchw: Annotated[Texts, _option("NAME,...", "Inputs to make channels-first.")] = None,
    outputs_as_nchw: Annotated[
        Texts, _option("NAME,...", "Outputs to make channels-first.")
    ] = None,
    signature: Annotated[
        str | None, _option("NAME", "The signature or function to convert.")
    ] = None,
    tags: Annotated[Texts, _option("TAG,...", "The tags of a SavedModel's graph.")] = None,
    weights: Annotated[Path | None, _option("FILE", "The .caffemodel for a .prototxt.")] = None,
    caffe_proto: Annotated[
        Path | None, _option("FILE", "The caffe.proto of a fork of Caffe.")
    ] = None,
    sample: Annotated[
        Path | None,
        _option("FILE", "CSV, Parquet or .npz that shows the input's columns and types."),
    ] = None,
    zipmap: Annotated[bool, _flag("--zipmap", "Give probabilities as a map for each row.")] = False,
    raw_scores: Annotated[
        bool, _flag("--raw-scores", "Give scores before the link function.")
    ] = False,
    float32: Annotated[
        bool, _flag("--float32", "Use no doubles in a tabular model. Gives up exactness.")
    ] = False,
    dequantize: Annotated[
        bool, _flag("--dequantize", "Make a float model from a quantised TFLite one.")
    ] = False,
    optimize: Annotated[
        bool, typer.Option(" /--no-optimize", show_default=False, help="Skip the clean-up passes.")
    ] = True,
    dynamic_batch: Annotated[
        bool, _flag("--dynamic-batch", "Make a fixed batch size dynamic.")
    ] = False,
    fp16: Annotated[
        bool, _flag("--fp16", "Store and compute in float16 where it is safe.")
    ] = False,
    fp16_io: Annotated[
        bool, _flag("--fp16-io", "As --fp16, with float16 inputs and outputs too.")
    ] = False,
    int8: Annotated[
        Int8 | None,
        typer.Option(
            help="Quantise: dynamic for transformers, static for CNNs, weights for size alone.",
            show_default=False,
        ),
    ] = None,
    int4: Annotated[
        bool, _flag("--int4", "Store the weights of matrix products in 4 bits.")
    ] = False,
    keep_float32: Annotated[
        Texts,
        _option("NAME,...", "Operators or layers that --fp16, --int8 and --int4 leave alone."),
    ] = None,
    data: Annotated[
        Path | None,
        _option("FILE", "Inputs (.npz, .npy or a folder) to calibrate on and measure the error."),
    ] = None,
    scales: Annotated[
        Texts, _option("TENSOR=SCALE:ZERO,...", "Scales and zero points for --int8 static.")
    ] = None,
    tolerance: Annotated[
        float | None, _option("ERROR", "Refuse a result whose relative error on --data is larger.")
    ] = None,
    inference_model: Annotated[
        bool, _flag("--inference-model", "Also export for Paddle Inference. Needs Paddle.")
    ] = False,
    plugin: Annotated[
        list[Path] | None, _option("FILE", "A Python file that calls modelport.register.")
    ] = None,
    custom_ops: Annotated[
        Texts, _option("NAME[:DOMAIN],...", "Operators to pass through as they are.")
    ] = None,
    extra_opset: Annotated[
        Texts, _option("DOMAIN,...", "Allow com.microsoft or ai.onnx.contrib operators.")
    ] = None,
    trust: Annotated[
        bool, _flag("--trust", "Let the model file run code, as a pickle does.")
    ] = False,
) -> None:
    """Convert a model to ONNX or PaddlePaddle."""
    if inference_model and to is not Target.paddle:
        raise typer.BadParameter("it goes with --to paddle", param_hint="--inference-model")
    if to is Target.paddle and (fp16 or fp16_io or int8 or int4):
        raise typer.BadParameter("it goes with --to onnx", param_hint="--fp16, --int8 or --int4")
    started = time.perf_counter()
    stem = source.resolve().stem
    with display.progress_bar():
        from modelport import api

        load_plugins(plugin)
        model = api.convert(
            source,
            inputs=_joined(inputs),
            outputs=_joined(outputs),
            weights=weights,
            signature=signature,
            tags=_joined(tags),
            sample=sample,
            opset=opset,
            rename=_joined(rename),
            inputs_as_nchw=_joined(inputs_as_nchw),
            outputs_as_nchw=_joined(outputs_as_nchw),
            optimize=optimize,
            trust=trust,
            custom_ops=_joined(custom_ops),
            extra_opset=_joined(extra_opset),
            dequantize=dequantize,
            zipmap=zipmap,
            raw_scores=raw_scores,
            float32=float32,
            caffe_proto=caffe_proto,
            dynamic_batch=dynamic_batch,
            fp16=fp16,
            fp16_io=fp16_io,
            int8=int8 and int8.value,
            int4=int4,
            keep_float32=_joined(keep_float32),
            data=data,
            scales=_joined(scales),
            tolerance=tolerance,
        )
        if to is Target.paddle:
            output = output or Path(f"{stem}_paddle")
            summary, kind = model.save_paddle(output, inference_model=inference_model), "Paddle"
        else:
            output = output or Path(f"{stem}.onnx")
            summary = model.save(output)
            kind = f"ONNX, opset {summary.opset}"
    seconds = time.perf_counter() - started
    display.show_summary(
        summary, f"{source} ({model.source_format}) -> {output} ({kind}) in {seconds:.1f} s"
    )


def _joined(values: Texts) -> str | None:
    """An option may be repeated, or hold a list with commas."""
    return None if values is None else ",".join(values)
