"""Converts a subgraph's operators in order. Operators see reals, also in a quantised model."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from modelport.core.errors import Refusal, quoted
from modelport.ir import Array, Builder, DataType, Val
from modelport.ir.inference import MAX_IMMEDIATE
from modelport.ir.registry import registry
from modelport.ir.tensors import to_array
from modelport.ops.cutting import needed
from modelport.ops.fourier import Complex
from modelport.sources.tflite import TFLiteOptions, constants, custom, quantization
from modelport.sources.tflite.constants import real_dtype
from modelport.sources.tflite.program import FlatModel, Operator, Subgraph, Tensor

REGISTRY = registry("tflite")
# These choose among integer kernels that all stand for one computation.
REGISTRY.harmless |= {"asymmetric_quantize_inputs", "pot_scale_int16", "quantized_bias_type"}
op = REGISTRY.op

# Operators that hand values on without reading them, and those that read the integers themselves.
_BLIND = {"IF", "WHILE", "STABLEHLO_COMPOSITE", "SHAPE", "RANK", "READ_VARIABLE", "ASSIGN_VARIABLE"}
_BLIND |= {"STABLEHLO_CASE", "STABLEHLO_WHILE"}
_RAW = {"CAST", "BITCAST"}
# Operators whose results cannot leave the range that their quantisation was chosen for.
_BOUNDED = frozenset(
    """BATCH_TO_SPACE_ND BROADCAST_TO DEPTH_TO_SPACE EXPAND_DIMS GATHER GATHER_ND LOGISTIC
    MIRROR_PAD PACK PAD RESHAPE RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR REVERSE_V2 SLICE SOFTMAX
    SPLIT SPLIT_V SPACE_TO_BATCH_ND SPACE_TO_DEPTH SQUEEZE STRIDED_SLICE TANH TILE TRANSPOSE UNPACK
    """.split()  # noqa: SIM905
)
_WRITES = {"ASSIGN_VARIABLE", "CALL_ONCE", "HASHTABLE_IMPORT"}


@dataclass
class Session:
    """What all subgraphs of one conversion share."""

    b: Builder
    program: FlatModel
    options: TFLiteOptions
    constants: dict[Tensor, Any] = field(default_factory=dict)
    variables: dict[str, Val] = field(default_factory=dict)
    tables: dict[int, tuple[Array, Array]] = field(default_factory=dict)
    initialized: set[int] = field(default_factory=set)
    states: list[str] = field(default_factory=list)  # the variables that each run changes
    starts: dict[str, Val] = field(default_factory=dict)  # their first values, unless zeros
    cell_states: dict[Tensor, str] = field(default_factory=dict)  # each one's name in `variables`
    zero_states: set[Val] = field(default_factory=set)

    def constant(self, tensor: Tensor) -> Any:
        if tensor not in self.constants:
            self.constants[tensor] = self._load(tensor)
        return self.constants[tensor]

    def _load(self, tensor: Tensor) -> Any:
        b, data = self.b, constants.load(self.program, tensor)
        if data.dtype == DataType.COMPLEX64:
            return Complex(b.const(to_array(data).real), b.const(to_array(data).imag))
        is_weight = "float" in tensor.type or tensor.quantization or tensor.blocks
        is_literal = not tensor.shape if is_weight else data.size <= MAX_IMMEDIATE
        if is_literal:
            return b.const(to_array(data))
        declare = b.parameter if is_weight and not tensor.quantization else b.buffer
        return declare(layer_name(tensor), data)

    def clear_cell_state(self, tensor: Tensor) -> None:
        zeros = self.b.full(tensor.shape, 0, real_dtype(tensor))
        self.variables[self.cell_states[tensor]] = zeros
        self.zero_states.add(zeros)

    def allocate_subgraphs(self, caller: Operator) -> None:
        """The interpreter allocates them each time that their caller runs, which clears states."""
        for operator in self.program.reached_from([caller])[1:]:
            for tensor in operator.cell_states:
                self.clear_cell_state(tensor)

    def call(self, index: int, args: Sequence[Any]) -> list[Any]:
        """The results of a subgraph, with all values as they are stored."""
        graph = self.program.subgraphs[index]
        if len(args) != len(graph.inputs):
            raise Refusal(f"its subgraph takes {len(graph.inputs)} inputs, not {len(args)}")
        frame = Frame(self, graph, dict(zip(graph.inputs, args, strict=True)))
        return frame.run(graph.outputs)


def layer_name(tensor: Tensor) -> str:
    """The converter joins the names of all that it fused with semicolons."""
    return tensor.name.partition(";")[0]


def needed_operators(
    program: FlatModel, graph: Subgraph, wanted: Collection[Tensor], given: Collection[Tensor]
) -> list[Operator]:
    def wiring(operator: Operator) -> tuple[Iterable[Tensor], Iterable[Tensor]]:
        return filter(None, operator.inputs), operator.outputs

    def writes_state(operator: Operator) -> bool:
        return any(inner.name in _WRITES for inner in program.reached_from([operator]))

    return needed(graph.operators, wiring, wanted, given, writes_state)


def _is_raw(operator: Operator) -> bool:
    """Without quantisation on its result, an operator on quantised integers sees just integers."""
    x, y = next(iter(operator.inputs), None), next(iter(operator.outputs), None)
    if operator.name in _RAW:
        return True
    if x is None or y is None or not x.quantization or y.quantization:
        return False
    return x.type == y.type != "int32"


class Frame:
    """One run of a subgraph. Quantised tensors are integers, or with `dequantize` reals."""

    def __init__(self, session: Session, graph: Subgraph, given: dict[Tensor, Any]) -> None:
        self.session, self.graph, self.b = session, graph, session.b
        self.keeps_integers = not session.options.dequantize
        self.given, self.values = given, dict(given)

    def run(self, wanted: Sequence[Tensor]) -> list[Any]:
        b = self.b
        for operator in needed_operators(self.session.program, self.graph, wanted, self.given):
            name = layer_name(operator.outputs[0]) if operator.outputs else operator.name.lower()
            with b.layer(name):
                try:
                    self._apply(operator)
                except Refusal as refusal:
                    poison = b.refuse(operator.name, str(refusal))
                    self.values |= {y: poison for y in operator.outputs if y not in self.given}
        return [self.stored(tensor) for tensor in wanted]

    def stored(self, tensor: Tensor) -> Any:
        if tensor.problem:
            raise Refusal(tensor.problem)
        if tensor in self.values:
            return self.values[tensor]
        if tensor in self.session.cell_states:
            state = self.session.variables[self.session.cell_states[tensor]]
            return self.to_stored(state, tensor, is_bounded=True)
        if self._is_blank(tensor):
            raise Refusal(f"the file holds no values for {quoted(tensor.name)}")
        value = self.session.constant(tensor)
        return value if self.keeps_integers else self._dequantized(value, tensor)

    def _is_blank(self, tensor: Tensor) -> bool:
        """Whether nothing gives the tensor values, as for scratch space or a stripped weight."""
        is_known = tensor in self.values or tensor in self.session.cell_states
        return not is_known and tensor.data is None and 0 not in tensor.shape

    def _scratch(self, tensor: Tensor) -> Val:
        return self.b.full(tensor.shape, 0, real_dtype(tensor))

    def real(self, tensor: Tensor) -> Any:
        if tensor in self.session.cell_states:
            return self.session.variables[self.session.cell_states[tensor]]
        value = self.stored(tensor)
        return self._dequantized(value, tensor) if self.keeps_integers else value

    def _dequantized(self, x: Any, tensor: Tensor) -> Any:
        if not isinstance(x, Val) or x.is_poisoned:
            return x
        if tensor.blocks:
            scales, zeros, size = tensor.blocks
            zero_points = None if zeros is None else self.session.constant(zeros)
            return quantization.dequantize_blocks(
                self.b,
                x,
                self.session.constant(scales),
                zero_points,
                size,
                as_node=self.keeps_integers,
            )
        if tensor.quantization:
            return quantization.dequantize(
                self.b, x, tensor.quantization, as_node=self.keeps_integers
            )
        return x

    def _raw(self, tensor: Tensor) -> Any:
        x = self.stored(tensor)
        is_real = tensor.quantization and not self.keeps_integers and not x.is_poisoned
        return quantization.quantize(self.b, x, tensor) if is_real else x

    def to_stored(self, y: Val, tensor: Tensor, is_bounded: bool = False) -> Val:
        """An operator's result, in the form in which its tensor is held."""
        if not tensor.quantization:
            return y
        if not y.dtype.is_floating_point():
            return (
                y
                if self.keeps_integers
                else quantization.dequantize(self.b, y, tensor.quantization, as_node=False)
            )
        if self.keeps_integers:
            return quantization.quantize(self.b, y, tensor)
        # The converter drops a ReLU whose work the range does, so the range must stay.
        return y if is_bounded else quantization.limit(self.b, y, tensor)

    def rounded(self, y: Val, tensor: Tensor) -> Val:
        """A real value, after being stored in a tensor and read again."""
        stored = self.to_stored(y, tensor)
        return self._dequantized(stored, tensor) if self.keeps_integers else stored

    def _apply(self, operator: Operator) -> None:
        b, name = self.b, operator.name
        read = self.stored if name in _BLIND else self._raw if _is_raw(operator) else self.real
        is_custom = operator.custom_options is not None
        inputs = [
            x and (self._scratch(x) if is_custom and self._is_blank(x) else read(x))
            for x in operator.inputs
        ]
        while inputs and inputs[-1] is None:
            inputs.pop()
        context = {"node": Site(self, operator), "args": inputs}
        if is_custom:
            result = custom.apply(b, operator, inputs, context, self.session.options)
        else:
            # Calls take their inputs as `args`, so that poison does not hide their subgraphs.
            passed = [] if operator.callees and not REGISTRY.is_added(name) else inputs
            self.session.allocate_subgraphs(operator)
            result = REGISTRY.apply(b, name, passed, operator.attrs, context)
        results = result if isinstance(result, (list, tuple)) else [result]
        if isinstance(result, Val) and result.is_poisoned:
            results = [result] * len(operator.outputs)
        if len(results) < len(operator.outputs):
            raise Refusal(f"it has {len(results)} results, not {len(operator.outputs)}")
        finished = []
        for tensor, y in zip(operator.outputs, results, strict=False):
            if isinstance(y, Val) and not y.is_poisoned:
                y = self._declared(y, tensor)
                y = y if name in _BLIND else self.to_stored(y, tensor, name in _BOUNDED)
            if tensor not in self.given:
                self.values[tensor] = y
            finished.append(y)
        if any(tensor.quantization for tensor in operator.outputs):
            b.name_results(finished)

    def _declared(self, y: Val, tensor: Tensor) -> Val:
        """Fill in from the file what inference cannot know. Old files state 1 for unknown sizes."""
        if y.value.type is None:
            y = self.b.declare(y, real_dtype(tensor))
        stated = tensor.signature or (None,) * len(tensor.shape)
        if y.shape is None:
            return self.b.declare(y, shape=stated) if stated else y
        if tensor.signature and len(stated) == y.rank:
            pairs = zip(y.dims, stated, strict=True)
            return self.b.declare(y, shape=[None if isinstance(a, int) else z for a, z in pairs])
        return y


@dataclass(frozen=True)
class Site:
    """The operator that is being converted. Functions get it as the keyword `node`."""

    frame: Frame
    operator: Operator

    @property
    def session(self) -> Session:
        return self.frame.session

    def dtype(self, output: int = 0) -> DataType:
        return constants.dtype_of(self.operator.outputs[output])

    def rounded(self, index: int, y: Val) -> Val:
        """`y` as the state in the input at `index` would hold it."""
        tensor = self.operator.inputs[index]
        return y if tensor is None else self.frame.rounded(y, tensor)

    def is_zero(self, index: int) -> bool:
        """Whether a state is known to be the zeros that it starts from."""
        tensor = self.operator.inputs[index]
        return tensor is not None and self.frame.real(tensor) in self.session.zero_states

    def write(self, index: int, y: Val) -> None:
        """Leave a state in the input at `index`, as the fused recurrent operators do."""
        if (tensor := self.operator.inputs[index]) in self.session.cell_states:
            b, before = self.frame.b, self.frame.real(tensor)
            y = y if y.rank == before.rank else b.reshape(y, b.shape(before))
            self.session.variables[self.session.cell_states[tensor]] = y
