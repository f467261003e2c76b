"""Every operator survives `backward()` and gives the right gradient, whichever inputs train."""

import numpy as np
import onnx
import pytest

import modelport
from tests.support import floats
from tests.targets.cases import CASES
from tests.targets.paddle.gradients import check_gradients

# Floating-point inputs that only configure an operator, by their place among the model's inputs.
SETTINGS = {"Dropout": [1], "Range": [0], "Resize": [1], "RoiAlign": [1], "MaxRoiPool": [1]}


def has_floats(row):
    return any(x.dtype in ("f4", "f8") for x in row.with_weights_as_inputs().feed)


def in_general_position(x):
    """A finite difference says nothing at infinity, or at a tie."""
    if x.dtype.kind != "f":
        return x
    nudge = np.random.default_rng(0).permutation(np.linspace(0.02, 0.2, x.size)).reshape(x.shape)
    x = np.clip(np.nan_to_num(x), -100, 60)
    moved = np.where(x == 0, nudge, x * np.where(abs(x) < 1, 1 - nudge, 1 + nudge))
    return moved.astype(x.dtype)


@pytest.mark.parametrize("row", list(filter(has_floats, CASES)), ids=lambda row: row.op_type)
def test_gradient(row, isolated, tmp_path):
    """With stored weights and fixed sizes, then with computed weights and open sizes."""
    computed, settings = row.with_weights_as_inputs(), SETTINGS.get(row.op_type, ())
    for variant, axes in (row, ()), (computed, row.usual_open_axes):
        feed = [in_general_position(x) for x in variant.feed]
        isolated(check_gradients, variant.model(axes), feed, tmp_path, settings, not axes)


def decoder():
    """A block of a Llama: RMS norms, rotary positions, grouped queries, a gate and a tied head."""
    b = modelport.Builder()
    tokens, mask = (b.input(name, "int64", [f"{name}_rows", f"{name}_steps"]) for name in "tm")
    table, batch, steps = b.parameter("table", floats(7, 8)), b.dim(mask, 0), b.dim(mask, 1)

    def linear(x, name, columns):
        return x @ b.parameter(name, floats(8, columns, seed=len(name)) / 3)

    def norm(x, name):
        return x / b.Sqrt(b.ReduceMean(x * x, [-1]) + 1e-6) * b.parameter(name, floats(8))

    def heads(x, name, count):
        return b.transpose(b.Reshape(linear(x, name, 2 * count), [0, 0, count, 2]), [0, 2, 1, 3])

    def rotated(x):
        angles = b.unsqueeze(b.cast(b.Range(0, steps, 1), x.dtype), [1])
        return x * b.Cos(angles) + b.concat([-x[..., 1:], x[..., :1]], -1) * b.Sin(angles)

    def repeated(x):
        copies = b.Expand(b.unsqueeze(x, [2]), b.vector(batch, 2, 2, steps, 2))
        return b.reshape(copies, batch, 4, steps, 2)

    x = b.Gather(table, tokens)
    y = norm(x, "first")
    keys, values = repeated(rotated(heads(y, "key", 2))), repeated(heads(y, "values", 2))
    scores = rotated(heads(y, "query", 4)) @ b.transpose(keys, [0, 1, 3, 2])
    weights = b.Softmax(b.Where(b.unsqueeze(mask > 0, [1, 2]), scores, -np.inf))
    x = x + b.Reshape(b.transpose(weights @ values, [0, 2, 1, 3]), [0, 0, 8])
    gate = linear(norm(x, "second"), "gate", 8)
    b.output((x + gate * b.Sigmoid(gate) * linear(x, "up", 8)) @ b.Transpose(table), "logits")
    return modelport.convert(b, optimize=False).to_onnx()


def test_a_decoder_has_the_right_gradients(isolated, tmp_path):
    feed = [np.array([[1, 6, 1], [0, 2, 3]]), np.array([[1, 1, 1], [1, 1, 0]])]
    isolated(check_gradients, decoder(), feed, tmp_path)


CONTROL = {
    "If": """y = If(c) <then_branch = a () => (float[N] p) { p = Mul(x, w) },
                        else_branch = b () => (float[N] q) { q = Sin(x) }>""",
    "Loop": """n = Constant<value_int = 3>()
        last, y = Loop(n, c, x) <body = a (int64 i, bool go, float[N] h)
            => (bool on, float[N] next, float[N] seen)
            { on = Identity(go)  p = Mul(h, w)  next = Tanh(p)  seen = Mul(h, h) }>""",
    "Scan": """last, y = Scan(x, w) <num_scan_inputs = 1, body = a (float[N] h, float v)
            => (float[N] next, float[N] seen) { next = Mul(h, v)  seen = Sin(next) }>""",
    "sequences": """parts = SplitToSequence(x)  more = SequenceInsert(parts, w)
        y = ConcatFromSequence<axis = 0>(more)""",
}


@pytest.mark.parametrize("name", CONTROL)
def test_gradients_pass_through_control_flow(name, isolated, tmp_path):
    shape = "[M, N]" if name in ("Loop", "Scan") else "[M]"
    model = onnx.parser.parse_model(
        '<ir_version: 10, opset_import: ["": 21]>'
        f"g (float[N] x, float[N] w, bool c) => (float{shape} y) {{ {CONTROL[name]} }}"
    )
    isolated(check_gradients, model, [floats(3), floats(3, seed=1), np.array(True)], tmp_path)
