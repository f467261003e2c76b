"""Runs the case of an operator, as an ML Program or as a neural network."""

import numpy as np

import modelport
from tests.sources.coreml.cases import arithmetic, images, shaping
from tests.sources.coreml.cases.common import C, Fed
from tests.sources.coreml.models import ct, export, mb, program
from tests.support import assert_same, run

CASES = arithmetic.CASES + shaping.CASES + images.CASES
# A kernel, a box or an index that is fed must have a known length.
NEED_SIZES = ("conv", "convolution", "crop_resize", "pixel_unshuffle", "scatter_nd")
KINDS = ("mlprogram", "neuralnetwork")


def as_list(results):
    return list(results) if isinstance(results, (list, tuple)) else [results]


def carried(x):
    """A model's inputs and outputs are float32 or int32, and have at least one axis."""
    x = np.asarray(x)
    return np.atleast_1d(x).astype(np.int32 if x.dtype.kind in "iub" else np.float32)


def as_taken(feed, kind):
    return feed if kind == "mlprogram" else {k: x.astype(np.float32) for k, x in feed.items()}


def fed_arguments(case):
    listed = [item for value in case.arguments.values() for item in as_list(value)]
    return {f"in{id(item)}": item for item in listed if isinstance(item, Fed)}


def apply(case, inputs):
    def given(value):
        if not isinstance(value, Fed):
            return [given(item) for item in value] if isinstance(value, list) else value
        x, dtype = inputs[f"in{id(value)}"], value.value.dtype.name
        x = mb.squeeze(x=x) if case.name == "range_1d" else x
        return x if dtype in ("float32", "int32") else mb.cast(x=x, dtype=dtype)

    return as_list(getattr(mb, case.name)(**{k: given(v) for k, v in case.arguments.items()}))


def as_output(y):
    y = mb.cast(x=y, dtype="fp32")
    return y if y.rank else mb.expand_dims(x=y, axes=[0])


def check(case, *, ios, dynamic=False, kind="mlprogram"):
    fed, want = fed_arguments(case), []
    feed = {name: carried(item.value) for name, item in fed.items()} or {"unused": C}

    def build(**inputs):
        want.extend([y.val for y in apply(case, feed)] if case.want is None else as_list(case.want))
        return [as_output(y) for y in apply(case, inputs)]

    free = [name for name, item in fed.items() if dynamic and item.is_free]
    model = export(program(build, feed, ct.target[f"iOS{ios}"], free), kind)
    assert all(y is not None for y in want)
    want = [np.atleast_1d(np.asarray(y, np.float32)) for y in want]
    assert_same(run(modelport.convert(model), **as_taken(feed, kind)), want)
    if not dynamic and case.name != "squeeze":  # whose sizes decide the rank that a program states
        check_without_sizes(model, as_taken(feed, kind), want, case.name)
    return model


def forget_sizes(spec):
    """Let each axis of each input have any size, and erase what a program says of its results."""
    for entry in spec.description.input:
        array = entry.type.multiArrayType
        array.ClearField("shapeRange")
        # A vector mostly holds one number for each axis, so its length is a rank.
        for _ in array.shape if len(array.shape) > 1 else ():
            array.shapeRange.sizeRanges.add(lowerBound=1, upperBound=-1)
    for function in spec.mlProgram.functions.values():
        operations = function.block_specializations[function.opset].operations
        computed = [op for op in operations if not op.type.startswith("const")]
        values = [x for x in function.inputs if x.type.tensorType.rank > 1]
        for value in values + [y for op in computed for y in op.outputs]:
            for size in value.type.tensorType.dimensions:
                size.unknown.SetInParent()
    return spec


def check_without_sizes(model, feed, want, name):
    """The result is the same. Only the operators of `NEED_SIZES` may ask for a size instead."""
    spec = forget_sizes(model.get_spec())
    free = ct.models.MLModel(spec, weights_dir=model.weights_dir, skip_model_load=True)
    try:
        converted = modelport.convert(free)
    except modelport.UnsupportedError as error:
        assert name in NEED_SIZES and "--inputs" in str(error)
    else:
        assert_same(run(converted, **feed), want)
