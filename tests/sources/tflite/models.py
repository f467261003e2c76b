"""Writes TFLite models operator by operator, and checks conversions against the interpreter."""

from dataclasses import dataclass, field

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

import modelport
from tests.support import assert_same, run, session_of
from tests.unknown_shapes import converted_or_none

NONE, RELU, RELU_N1_TO_1, RELU6, TANH = range(5)
SAME, VALID = range(2)


@dataclass(eq=False)
class T:
    """A tensor. With values it is a constant, unless it is fed."""

    values: object = None
    dtype: str = "float32"
    shape: tuple = ()
    is_fed: bool = False
    is_state: bool = False
    scale: object = None
    zero: object = 0
    axis: int = 0
    name: str = ""
    extra: dict = field(default_factory=dict)


def const(values, dtype=None, **more):
    array = np.asarray(values, dtype)
    if not isinstance(values, np.ndarray) and dtype is None and array.dtype.kind in "if":
        array = array.astype(np.int32 if array.dtype.kind == "i" else np.float32)
    return T(array, "string" if array.dtype.kind in "OU" else array.dtype.name, array.shape, **more)


def fed(values, dtype=None, **more):
    return const(values, dtype, is_fed=True, **more)


def state(*shape, **more):
    return T(shape=shape, is_state=True, **more)


@dataclass
class Op:
    name: str
    inputs: list
    outputs: list
    options: tuple = ()
    custom: bytes | None = None


def op(name, *inputs, out="float32", custom=None, **options):
    """`out` lists types or tensors. An option such as `Add={...}` gives the table AddOptions."""
    inputs = [x if x is None or isinstance(x, T) else const(x) for x in inputs]
    outputs = [
        y if isinstance(y, T) else T(dtype=y)
        for y in (out.split() if isinstance(out, str) else out)
    ]
    return Op(name, inputs, outputs, next(iter(options.items()), ()), custom)


@dataclass
class Graph:
    ops: list
    inputs: list | None = None
    outputs: list | None = None

    def __post_init__(self):
        if self.inputs is None:
            self.inputs = list(
                dict.fromkeys(x for o in self.ops for x in o.inputs if x and x.is_fed)
            )
        if self.outputs is None:
            self.outputs = self.ops[-1].outputs


def _filled(table, **fields):
    for key, value in fields.items():
        assert hasattr(table, key), key
        setattr(table, key, value)
    return table


def _bytes(array):
    if array.dtype.kind not in "OU":
        return array.tobytes()
    texts = [text.encode() for text in array.flat]
    offsets = np.cumsum([4 * (len(texts) + 2), *map(len, texts)])
    return np.array([len(texts), *offsets], np.int32).tobytes() + b"".join(texts)


def _tensor(model, x, index):
    tensor = _filled(
        schema.TensorT(),
        name=x.name or f"t{index}",
        shape=list(x.shape),
        type=getattr(schema.TensorType, x.dtype.upper()),
        isVariable=x.is_state,
    )
    if x.values is not None and not x.is_fed:
        tensor.buffer = len(model.buffers)
        model.buffers.append(
            _filled(schema.BufferT(), data=np.frombuffer(_bytes(x.values), np.uint8))
        )
    if x.scale is not None:
        scale = np.ravel(x.scale)
        tensor.quantization = _filled(
            schema.QuantizationParametersT(),
            scale=scale.tolist(),
            zeroPoint=np.broadcast_to(x.zero, scale.shape).tolist(),
            quantizedDimension=x.axis,
        )
    return _filled(tensor, **x.extra)


def _operator(model, o, places):
    code = getattr(schema.BuiltinOperator, o.name, schema.BuiltinOperator.CUSTOM)
    model.operatorCodes.append(
        _filled(schema.OperatorCodeT(), builtinCode=code, deprecatedBuiltinCode=min(code, 127))
    )
    model.operatorCodes[-1].version = 2 if o.name == "BROADCAST_TO" else 1
    operator = _filled(
        schema.OperatorT(),
        opcodeIndex=len(model.operatorCodes) - 1,
        inputs=[places.get(x, -1) for x in o.inputs],
        outputs=[places[y] for y in o.outputs],
    )
    if code == schema.BuiltinOperator.CUSTOM:
        model.operatorCodes[-1].customCode, operator.customOptions = o.name, list(o.custom or b"")
    if o.options:
        kind, fields = f"{o.options[0]}Options", o.options[1]
        table = _filled(getattr(schema, f"{kind}T")(), **fields)
        if hasattr(schema.BuiltinOptions, kind):
            _filled(
                operator,
                builtinOptionsType=getattr(schema.BuiltinOptions, kind),
                builtinOptions=table,
            )
        else:
            _filled(
                operator,
                builtinOptions2Type=getattr(schema.BuiltinOptions2, kind),
                builtinOptions2=table,
            )
    return operator


def packed(model):
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def serialize(*graphs):
    model = _filled(
        schema.ModelT(), version=3, buffers=[schema.BufferT()], operatorCodes=[], subgraphs=[]
    )
    for graph in graphs:
        used = [x for o in graph.ops for x in (*o.inputs, *o.outputs) if x]
        places = {x: i for i, x in enumerate(dict.fromkeys([*graph.inputs, *used, *graph.outputs]))}
        model.subgraphs.append(
            _filled(
                schema.SubGraphT(),
                tensors=[_tensor(model, x, index) for x, index in places.items()],
                inputs=[places[x] for x in graph.inputs],
                outputs=[places[y] for y in graph.outputs],
                operators=[_operator(model, o, places) for o in graph.ops],
            )
        )
    return packed(model)


def interpreter_of(content, resolver=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES):
    interpreter = Interpreter(model_content=content, experimental_op_resolver_type=resolver)
    interpreter.allocate_tensors()
    return interpreter


def invoke(interpreter, arrays):
    for port, array in zip(interpreter.get_input_details(), arrays, strict=True):
        interpreter.set_tensor(port["index"], array)
    interpreter.invoke()
    return [interpreter.get_tensor(port["index"]) for port in interpreter.get_output_details()]


def converted(content, tmp_path, **options):
    (tmp_path / "model.tflite").write_bytes(content)
    return modelport.convert(tmp_path / "model.tflite", **options)


def assert_close(got, want, steps=0, atol=1e-5):
    """Quantised results may differ by `steps`, since the two round halves differently."""
    if not steps:
        return assert_same(got, want, atol=atol)
    assert [y.dtype for y in got] == [y.dtype for y in want]
    return assert_same([y * 1.0 for y in got], [y * 1.0 for y in want], 0, steps)


def zero_states(model, count):
    """A first value for each input after the first `count`."""
    return [np.zeros(port.shape, np.float32) for port in model.inputs[count:]]


def check(graphs, tmp_path, steps=0, atol=1e-5):
    """Compare one run, or three in a row if the model has states."""
    content, arrays = serialize(*graphs), [x.values for x in graphs[0].inputs]
    model, interpreter = converted(content, tmp_path), interpreter_of(content)
    session, states = session_of(model), zero_states(model, len(arrays))
    for _ in range(3 if states else 1):
        got, want = run(session, *arrays, *states), invoke(interpreter, arrays)
        assert_close(got[: len(want)], want, steps, atol)
        states = got[len(want) :]
    return model


def check_with_unknown_sizes(graphs, tmp_path):
    """A file always states ranks, but a signature may leave any size open."""
    arrays = [x.values for x in graphs[0].inputs]
    content = serialize(*graphs)
    want, program = (
        invoke(interpreter_of(content), arrays),
        schema.ModelT.InitFromPackedBuf(content),
    )
    main = program.subgraphs[0]
    for tensor in (main.tensors[index] for index in main.inputs):
        tensor.shapeSignature = [-1] * len(tensor.shape)
    (tmp_path / "open.tflite").write_bytes(packed(program))
    if model := converted_or_none(tmp_path / "open.tflite", zero_state=True):
        assert_close(run(model, *arrays), want)
