"""Builds Core ML models with coremltools, and converts them."""

import logging
import warnings
from unittest import mock

import numpy as np
from google.protobuf.json_format import ParseDict

import modelport
from tests.support import run

with warnings.catch_warnings():
    warnings.simplefilter("ignore")
    import coremltools as ct
    from coremltools.converters.mil import Builder as mb  # noqa: N813
    from coremltools.converters.mil.mil import get_new_symbol, types

logging.getLogger("coremltools").setLevel(logging.ERROR)


def plain(value):
    """What `ParseDict` takes. An array stands for a layer's weights."""
    if isinstance(value, np.ndarray):
        return {"floatValue": value.ravel().tolist()}
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    return [plain(item) for item in value] if isinstance(value, (list, tuple)) else value


def array(name, shape=(), dtype="FLOAT32", **more):
    return {"name": name, "type": {"multiArrayType": {"shape": shape, "dataType": dtype, **more}}}


def flexible(name, shape, free):
    """An array in which the axes `free` may have any size."""
    ranges = [
        {"lowerBound": 1, "upperBound": -1} if i in free else {"lowerBound": n, "upperBound": n}
        for i, n in enumerate(shape)
    ]
    return array(name, shape, shapeRange={"sizeRanges": ranges})


def typed(name, kind, **details):
    return {"name": name, "type": {f"{kind}Type": details}}


def model(kind, body, inputs, outputs, **described):
    description = {"input": inputs, "output": outputs, **described}
    return {"specificationVersion": 5, "description": description, kind: body}


def spec(*arguments, **described):
    return ParseDict(plain(model(*arguments, **described)), ct.proto.Model_pb2.Model())


def layer(kind, params={}, inputs="x", outputs="y"):
    name = f"{kind}_{outputs}"
    return {"name": name, "input": inputs.split(), "output": outputs.split(), kind: params}


def network(layers, inputs, outputs="y", *, exact=True):
    mapping = "EXACT_ARRAY_MAPPING" if exact else "RANK5_ARRAY_MAPPING"
    body = {"layers": layers, "arrayInputShapeMapping": mapping}
    return spec("neuralNetwork", body, inputs, [array(name) for name in outputs.split()])


def compute(layers, outputs="y", *, exact=True, **feed):
    inputs = [array(name, x.shape[not exact :]) for name, x in feed.items()]
    return run(modelport.convert(network(layers, inputs, outputs, exact=exact)), **feed)


def program(build, feed, target=ct.target.iOS18, free=()):
    """A program of `build(**inputs)`. In the inputs named in `free`, the first axis is symbolic."""
    rows = get_new_symbol()
    inputs = {
        name: mb.placeholder(
            (rows, *x.shape[1:]) if name in free else x.shape,
            types.numpy_type_to_builtin_type(x.dtype),
        )
        for name, x in feed.items()
    }
    mil = ct.converters.mil.mil
    with mil.Function(inputs, opset_version=target) as function:
        results = build(**function.inputs)
        function.set_outputs(list(results) if isinstance(results, (list, tuple)) else [results])
    built = mil.Program()
    built.add_function("main", function)
    return built


def export(built, kind="mlprogram", **options):
    """An MLModel that holds the program's operations as they are."""
    if kind == "mlprogram":
        options.setdefault("compute_precision", ct.precision.FLOAT32)
        options["minimum_deployment_target"] = built.functions["main"].opset_version
    options.setdefault("pass_pipeline", ct.PassPipeline.EMPTY)
    with mock.patch("gc.collect"):  # which would take most of the time
        return ct.convert(built, convert_to=kind, skip_model_load=True, **options)
