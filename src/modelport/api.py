"""`convert` and `register`: the way from a source to a `Model`."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import onnx
import onnx_ir as ir

from modelport import progress
from modelport.detect import detect
from modelport.errors import ModelportError, blamed_on, listing, quoted
from modelport.formats import FORMATS
from modelport.graph import Builder
from modelport.graph.editing import Rules, copy, rewrite
from modelport.graph.origin import all_forms, origin_of, sole_form
from modelport.graph.registry import registry
from modelport.memory import collector_paused
from modelport.model import Model
from modelport.options import Inputs, Names, Options, parse_inputs, parse_names, parse_pairs
from modelport.passes import interface
from modelport.transforms import Precision, parse_scales
from modelport.writers.onnx import Settings

F = TypeVar("F", bound=Callable[..., Any])
PathLike = str | os.PathLike[str]

CUSTOM_DOMAIN = "ai.onnx.converters.tensorflow"
EXTRA_OPSETS = ("com.microsoft", "ai.onnx.contrib")

_user_passes: list[Rules] = []


def convert(
    source: Any,
    *,
    inputs: Inputs | None = None,
    outputs: Names | None = None,
    weights: PathLike | None = None,
    signature: str | None = None,
    tags: Names | None = None,
    sample: Any = None,
    opset: int | None = None,
    rename: Mapping[str, str] | Names | None = None,
    inputs_as_nchw: Names | None = None,
    outputs_as_nchw: Names | None = None,
    optimize: bool = True,
    trust: bool = False,
    custom_ops: Mapping[str, str] | Names | None = None,
    extra_opset: Names | None = None,
    dequantize: bool = False,
    zipmap: bool = False,
    raw_scores: bool = False,
    float32: bool = False,
    caffe_proto: PathLike | None = None,
    dynamic_batch: bool = False,
    fp16: bool = False,
    fp16_io: bool = False,
    int8: str | None = None,
    int4: bool = False,
    keep_float32: Names | None = None,
    data: Any = None,
    scales: Mapping[str, tuple[float, int]] | Names | None = None,
    tolerance: float | None = None,
) -> Model:
    """Convert a model, given as a path, a live object or a `Builder`.

    The keywords are the options of `modelport convert`, which docs/reference.md describes.
    Raises `ModelportError` unless the result computes what the source does.
    """
    options = Options(
        inputs=parse_inputs(inputs),
        outputs=parse_names(outputs),
        weights=None if weights is None else Path(weights),
        signature=signature,
        tags=None if tags is None else parse_names(tags),
        sample=sample,
        trust=trust,
        custom_ops={
            op: domain or CUSTOM_DOMAIN for op, domain in parse_pairs(custom_ops, ":").items()
        },
        extra_opset=_extra_opsets(extra_opset),
        dequantize=dequantize,
        zipmap=zipmap,
        raw_scores=raw_scores,
        float32=float32,
        caffe_proto=None if caffe_proto is None else Path(caffe_proto),
    )
    precision = Precision(
        fp16=fp16 or fp16_io,
        fp16_io=fp16_io,
        int8=int8,
        int4=int4,
        keep_float32=parse_names(keep_float32),
        data=data,
        scales=parse_scales(scales),
        tolerance=tolerance,
    )
    settings = Settings(opset, optimize, precision, read_back=_read_back)
    source = Path(source) if isinstance(source, (str, os.PathLike)) else source
    with collector_paused(), blamed_on(source):
        graph, title = _read(source, options)
        if dynamic_batch:
            from modelport.passes.dynamic_batch import free_batch

            graph = free_batch(sole_form(graph))
        for form in all_forms(graph):
            interface.channels_first(
                form, parse_names(inputs_as_nchw), parse_names(outputs_as_nchw)
            )
            interface.rename(form, parse_pairs(rename, "="))
    with collector_paused():
        for rules in _user_passes:
            rewrite(sole_form(graph), rules, again=False)
    files = [p for p in (source, options.weights, options.caffe_proto) if isinstance(p, Path)]
    files += origin.data_files if (origin := origin_of(graph)) else ()
    return Model(graph, settings, title, files)


def _read_back(proto: onnx.ModelProto) -> ir.Model:
    return sole_form(FORMATS["onnx"].reader().read(proto, Options()))


def _extra_opsets(given: Names | None) -> tuple[str, ...]:
    domains = tuple(parse_pairs(given, ":"))
    if unknown := [domain for domain in domains if domain not in EXTRA_OPSETS]:
        raise ModelportError(f"--extra-opset takes {listing(EXTRA_OPSETS)}, not {listing(unknown)}")
    return domains


def _read(source: Any, options: Options) -> tuple[ir.Model, str]:
    if isinstance(source, Builder):
        _check_options(options, frozenset(), "Builder")
        return copy(source.finish()), "Builder"
    try:
        source_format = detect(source)
        _check_options(options, source_format.options, source_format.title)
        progress.stage(f"Reading {source_format.title}")
        return source_format.reader().read(source, options), source_format.title
    except OSError as error:
        raise ModelportError(
            f"cannot read {quoted(error.filename or source)}: {error.strerror or error}"
        ) from error


def _check_options(options: Options, honoured: frozenset[str], title: str) -> None:
    defaults = Options()
    for field in dataclasses.fields(options):
        given, default = getattr(options, field.name), getattr(defaults, field.name)
        is_set = given is not None if default is None else given != default
        if is_set and field.name not in honoured and field.name != "trust":
            raise ModelportError(
                f"--{field.name.replace('_', '-')} has no meaning for {title} models"
            )


def register(kind: str, *names: str | type, harmless: Iterable[str] = ()) -> Callable[[F], F]:
    """A decorator that adds or overrides operators, layers or estimators, or adds a pass.

    `kind` is a source format such as "tensorflow", or "paddle", or "pass". A class stands for its
    name. `harmless` lists attributes that the function may ignore. See docs/extending.md.
    """
    spelled = [name if isinstance(name, str) else name.__name__ for name in names]
    if kind == "pass":
        _user_passes.append(Rules())
        return _user_passes[-1].on(*spelled)
    kinds = [*FORMATS, "paddle", "pass"]
    if kind not in kinds or not spelled:
        raise ModelportError(f"register takes one of {listing(kinds)}, and then the names to add")
    return registry(kind).op(*spelled, harmless=harmless, added=True)
