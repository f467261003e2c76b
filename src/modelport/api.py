"""`convert` and `register`: the way from a source to a `Model`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

from modelport.core.errors import ModelportError, blamed_on, listing
from modelport.core.formats import WITH_OPERATORS
from modelport.core.memory import collector_paused
from modelport.core.options import (
    Inputs,
    Names,
    PathLike,
    parse_names,
    parse_options,
    parse_pairs,
)
from modelport.ir.editing import Rules, rewrite
from modelport.ir.registry import registry
from modelport.model import Model
from modelport.passes import decomposition, interface
from modelport.source import Source
from modelport.targets.onnx.precision import Precision, parse_scales
from modelport.targets.onnx.writer import Settings
from modelport.verification.results import Verification, VerificationError

F = TypeVar("F", bound=Callable[..., Any])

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
    zero_state: bool = False,
    drop_asserts: bool = False,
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
    verify: bool = False,
    report: PathLike | None = None,
) -> Model:
    """Convert a model, given as a path, a live object or a `Builder`.

    The keywords are the options of `modelport convert`, which docs/reference.md describes.
    Raises `ModelportError` unless the result computes what the source does. With `verify`, both
    are also run, and anything but a pass is such an error.
    """
    options = parse_options(
        inputs=inputs,
        outputs=outputs,
        weights=weights,
        signature=signature,
        tags=tags,
        sample=sample,
        trust=trust,
        custom_ops=custom_ops,
        extra_opset=extra_opset,
        dequantize=dequantize,
        zero_state=zero_state,
        drop_asserts=drop_asserts,
        zipmap=zipmap,
        raw_scores=raw_scores,
        float32=float32,
        caffe_proto=caffe_proto,
    )
    verifies = verify or report is not None
    is_measured = not verifies or (data is not None and bool(fp16 or fp16_io or int8 or int4))
    precision = Precision(
        fp16=fp16 or fp16_io,
        fp16_io=fp16_io,
        int8=int8,
        int4=int4,
        keep_float32=parse_names(keep_float32),
        data=data if is_measured else None,
        scales=parse_scales(scales),
        tolerance=tolerance if is_measured else None,
    )
    settings = Settings(opset, optimize, precision)
    opened = Source(source, options)
    graph, moved = opened.read(), (parse_names(inputs_as_nchw), parse_names(outputs_as_nchw))
    with collector_paused(), blamed_on(opened.named):
        if dynamic_batch:
            from modelport.passes.dynamic_batch import free_batch

            graph = free_batch(graph.without_verbatim())
        for form in graph.forms:
            channels_first = interface.channels_first(form, *moved)
            interface.rename(form, parse_pairs(rename, "="))
    with collector_paused():
        if _user_passes:  # they are promised the standard's nodes
            rewrite(graph.without_verbatim(), decomposition.rules())
        for rules in _user_passes:
            rewrite(graph, rules, again=False)
    model = Model(graph, settings, opened, channels_first)
    if verifies and not (result := model.verify(data=data, tolerance=tolerance, report=report)):
        raise VerificationError(result)
    return model


def verify(
    source: Any,
    converted: PathLike,
    *,
    data: Any = None,
    tolerance: float | None = None,
    report: PathLike | None = None,
    **options: Any,
) -> Verification:
    """Run a source and an ONNX file or Paddle folder on the same inputs, and compare.

    `options` are those that it was converted with. The result is true only if it passed.
    """
    return convert(source, **options).verify(
        converted, data=data, tolerance=tolerance, report=report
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
    kinds = [*WITH_OPERATORS, "pass"]
    if kind not in kinds or not spelled:
        raise ModelportError(f"register takes one of {listing(kinds)}, and then the names to add")
    return registry(kind).op(*spelled, harmless=harmless, added=True)
