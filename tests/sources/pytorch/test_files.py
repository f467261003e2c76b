"""`.pt2` files: their weights, names, sizes and states, and the files that are something else."""

import json
import subprocess
import sys
import warnings
import zipfile
from collections import namedtuple

import numpy as np
import pytest
import torch
import torch.ao.quantization.fx._decomposed
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

import modelport
from modelport import ModelportError
from modelport.ir.annotations import KIND, LAYER
from modelport.sources.pytorch import memory, sizes
from modelport.sources.pytorch.graph import ScalarType, TensorType
from tests.sources.pytorch.harness import arrays, check, export, perturbed, randn, saved
from tests.support import assert_same, operators, run

X = randn(3, 4)
QUANTIZED = torch.ops.quantized_decomposed


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.blocks = nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4), nn.Dropout(0.25))
        self.head = nn.Linear(4, 4)
        self.head.weight = self.blocks[0].weight
        self.head.bias.requires_grad = False
        self.register_buffer("table", randn(6, 4).t()[1:3, 1:5], persistent=False)
        self.gain = randn(4)

    def forward(self, x):
        with torch.no_grad():
            shift = self.table[1] * self.gain
        return {"scores": self.head(self.blocks(x)) + shift, "extra": [None, x.sum(1)]}


@pytest.fixture(scope="module")
def net():
    return perturbed(Net())


@pytest.fixture(scope="module")
def file(net, tmp_path_factory):
    shapes = [{0: torch.export.Dim("batch", max=50)}]
    return saved(
        torch.export.export(net, (X,), dynamic_shapes=shapes), tmp_path_factory.mktemp("net")
    )


def rewritten(file, path, change):
    """A copy in which `change(name, content)` gives each member's content, or None to drop it."""
    with zipfile.ZipFile(file) as old, zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as new:
        for name in old.namelist():
            if (content := change(name, old.read(name))) is not None:
                new.writestr(name, content)
    return path


def test_a_file_converts_without_pytorch_or_its_pickle(net, file, tmp_path):
    bare = rewritten(
        file, tmp_path / "bare", lambda name, data: None if name.endswith(".pt") else data
    )
    script = (
        "import sys, modelport; sys.modules['torch'] = None; modelport.convert('bare').save('y')"
    )
    subprocess.run([sys.executable, "-c", script], cwd=bare.parent, check=True)
    assert_same(run(tmp_path / "y", randn(5, 4).numpy()), arrays(net(randn(5, 4))))


def test_weights_and_layers_keep_their_names(file):
    model = modelport.convert(file)
    program = model._program
    kinds = {name: KIND.of(x) for name, x in program.graph.initializers.items() if KIND.is_set(x)}
    trained = ["blocks.0.weight", "blocks.0.bias", "blocks.1.weight", "blocks.1.bias"]
    frozen = ["blocks.1.running_mean", "blocks.1.running_var", "head.bias", "table"]
    assert kinds == dict.fromkeys(trained, "parameter") | dict.fromkeys(frozen, "buffer")
    layers = {node.op_type: LAYER.of(node) for node in program.graph}
    assert layers["Dropout"] == "blocks.2/dropout"
    assert layers["BatchNormalization"] == "blocks.1/batch_norm"
    assert program.modules.items() >= {"": "Net", "blocks": "Sequential", "head": "Linear"}.items()
    assert [port.name for port in model.outputs] == ["scores", "extra.1"]
    assert program.notes == ("PyTorch exported the model only for x_dim0 up to 50.",)


def test_sizes_take_names_and_keep_their_formulas():
    class Joined(nn.Module):
        def forward(self, x, pairs):
            return torch.cat([x, pairs.reshape(-1, 4)])[1:]

    batch = torch.export.Dim("batch", min=2)
    program = torch.export.export(
        Joined(), (X, randn(6, 4)), dynamic_shapes=[{0: batch}, {0: 2 * batch}]
    )
    model = modelport.convert(program, inputs="x[N,4]")
    assert [port.shape[0] for port in (*model.inputs, *model.outputs)] == ["N", "2*N", "3*N - 1"]
    assert model.verify()
    assert modelport.convert(program, inputs="x[5,4]").outputs[0].shape == (14, 4)
    with pytest.raises(ModelportError, match="must be 10, not 9"):
        modelport.convert(program, inputs="x[5,4],pairs[9,4]")


def test_a_pin_beyond_the_exported_range_is_refused(file):
    with pytest.raises(ModelportError, match="sizes up to 50, and not for 51"):
        modelport.convert(file, inputs="x[51,4]")


def test_cuts_at_modules(net, file):
    model = modelport.convert(
        torch.export.load(file), inputs="blocks.0", outputs="blocks,head", verify=True
    )
    assert [port.name for port in model.inputs] == ["blocks.0"]
    assert_same(run(model, X.numpy()), arrays([net.blocks[1](X), net.head(net.blocks[1](X))]))
    with pytest.raises(ModelportError, match="no tensor named 'heat'"):
        modelport.convert(file, outputs="heat")


Pair = namedtuple("Pair", ["low", "high"])
torch.utils._pytree._register_namedtuple(Pair, serialized_type_name="tests.Pair")


def test_nested_ports():
    class Nested(nn.Module):
        def forward(self, batch, factor, *, shift):
            return Pair(batch["a"][1] * factor, (batch["a"][0] + shift, shift))

    program = torch.export.export(Nested(), ({"a": [X, X + 1]}, 3), {"shift": X * 2})
    model = modelport.convert(program, verify=True)
    assert [port.name for port in model.inputs] == ["batch_a_0", "batch_a_1", "shift"]
    assert [port.name for port in model.outputs] == ["low", "high.0", "high.1"]


class Running(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.ones(2, 4))

    def forward(self, x):
        self.total[1] += x.sum(0)
        x[0].zero_()
        return x + self.total.sum(0)


@pytest.mark.parametrize("form", ["module", "in place", "functional"])
def test_what_the_model_writes_to_comes_out(form):
    program = torch.export.export(Running(), (X.clone(),))
    with warnings.catch_warnings(action="ignore"):
        program = program.run_decompositions() if form == "functional" else program
    source, options = (Running(), {"sample": X}) if form == "module" else (program, {})
    model = modelport.convert(source, verify=True, **options)
    [state], net = model._program.states, Running()
    assert [port.name for port in model.outputs] == ["output", "x_updated", "total_out"]
    total = state.initial
    for _ in range(2):
        *results, total = run(model, x=X.numpy(), total=total)
        given = X.clone()
        assert_same([*results, total], arrays([net(given), given, net.total]))


def test_complex_ports_and_weights():
    weight = torch.complex(X, X + 1)
    model = check(lambda z: z * weight.T.conj_physical().T, [torch.complex(X * 2, X)])
    assert model.verify()


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64])
def test_other_floats(dtype):
    net = perturbed(nn.Sequential(nn.Linear(4, 8), nn.LayerNorm(8), nn.GELU())).to(dtype)

    class Cast(nn.Module):
        def forward(self, x):
            return self.net(x.to(dtype)).float()

    outer = Cast()
    outer.net = net
    assert modelport.convert(torch.export.export(outer, (X,))).verify()


def test_large_operators_stay_whole():
    lstm, attend = nn.LSTM(4, 4), nn.functional.scaled_dot_product_attention

    def function(x):
        y = nn.functional.rms_norm(lstm(x)[0], [4])[None]
        return nn.functional.interpolate(attend(y, y, y), scale_factor=2)

    counts = operators(check(function, [randn(5, 2, 4)], opset=23))
    assert [counts[name] for name in ("LSTM", "RMSNormalization", "Attention", "Resize")] == [1] * 4


def test_refusals_come_together_and_register_lifts_them(tmp_path):
    @torch.library.custom_op("tests::stretch", mutates_args=())
    def stretch(x: torch.Tensor, factor: float, *, shift: float = 0.0) -> torch.Tensor:
        return x * factor + shift

    stretch.register_fake(lambda x, factor, *, shift=0.0: torch.empty_like(x))
    path = saved(export(lambda x: torch.special.airy_ai(stretch(x, 2.0)), [X]), tmp_path)
    with pytest.raises(modelport.UnsupportedError) as caught:
        modelport.convert(path)
    assert [r.operator for r in caught.value.refusals] == [
        "tests::stretch",
        "aten::special_airy_ai",
    ]
    assert len(modelport.inspect(path).refusals) == 2

    @modelport.register("pytorch", "tests::stretch")
    def convert_stretch(b, x, factor, *, shift=0.0):
        return x * factor + shift

    try:
        check(lambda x: stretch(x, 2.0, shift=1.0).relu(), [X])
    finally:
        modelport.unregister(convert_stretch)


@pytest.mark.parametrize("is_live", [False, True])
def test_verify_names_the_first_module_that_differs(net, is_live):
    program = torch.export.export(net, (X,))

    @modelport.register("pytorch", "aten::batch_norm")
    def wrong(b, x, *settings):
        return b.Tanh(x)

    try:
        result = modelport.convert(
            net if is_live else program, sample=X if is_live else None
        ).verify()
    finally:
        modelport.unregister(wrong)
    assert result.status == "failed"
    assert result.first_difference.name == "blocks.1/batch_norm"


@pytest.mark.parametrize("options", [{"fp16": True}, {"int8": "dynamic"}])
def test_lower_precision(options):
    net = perturbed(nn.Sequential(nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 64)))
    program = torch.export.export(net, (randn(2, 5, 64),))
    model = modelport.convert(program, verify=True, **options)
    assert operators(model).keys() & {"Cast", "MatMulInteger"}


class Tagged(torch.Tensor):
    pass


def test_a_pickled_tensor_needs_trust(net, file, tmp_path):
    torch.save(net.head.bias.detach().as_subclass(Tagged), tmp_path / "pickled")

    def change(name, content):
        if name.endswith("weights_config.json"):
            table = json.loads(content)
            table["config"]["head.bias"] |= {
                "use_pickle": True,
                "path_name": "../sample_inputs/model.pt",
            }
            return json.dumps(table).replace("../sample_inputs/model.pt", "pickled")
        return content

    path = rewritten(file, tmp_path / "model.pt2", change)
    with zipfile.ZipFile(path, "a") as archive:
        archive.write(tmp_path / "pickled", "model/data/weights/pickled")
    with pytest.raises(ModelportError, match=r"'head.bias' is a pickle.*--trust"):
        modelport.convert(path)
    assert_same(run(modelport.convert(path, trust=True), X.numpy()), arrays(net(X)))


@pytest.mark.parametrize(
    ("member", "change", "message"),
    [
        ("weight_0", lambda data: data[:8], "needs 64 bytes, and the file holds 8"),
        ("weight_0", lambda data: None, "it lacks 'model/data/weights/weight_0'"),
        ("model.json", lambda data: data.replace(b'"major": 8', b'"major": 9'), "version '9'"),
        ("model.json", lambda data: None, "must hold one exported program"),
        ("byteorder", lambda data: b"big", "big-endian"),
    ],
)
def test_damage_is_named(file, tmp_path, member, change, message):
    path = rewritten(
        file, tmp_path / "bad", lambda n, data: change(data) if n.endswith(member) else data
    )
    with pytest.raises(ModelportError, match=message):
        modelport.convert(path)


def test_sizes_are_not_evaluated_as_python(file, tmp_path):
    code = f"__import__('pathlib').Path('{tmp_path}/ran').touch() or Symbol(".encode()
    path = rewritten(file, tmp_path / "odd.pt2", lambda _, data: data.replace(b"Symbol(", code))
    assert modelport.convert(path).verify()
    assert not (tmp_path / "ran").exists()


@given(st.lists(st.integers(1, 3), min_size=1, max_size=4), st.data())
def test_a_reshape_is_a_view_where_pytorch_makes_one(shape, data):
    order = data.draw(st.permutations(range(len(shape))))
    x = torch.zeros([2 * n for n in shape]).permute(order)[:: data.draw(st.integers(1, 2))]
    start = data.draw(st.integers(0, x.dim() - 1))
    y = x.flatten(start, data.draw(st.integers(start, x.dim() - 1)))
    types = (TensorType(ScalarType.of(7), tuple(t.shape), t.stride()) for t in (x, y))
    assert memory.is_view("reshape", None, *types) == (y.data_ptr() == x.data_ptr())


@given(st.integers(2, 40), st.integers(2, 40), st.integers(-9, 9), st.integers(1, 5))
def test_formulas_mean_what_sympy_wrote(n, m, offset, divisor):
    import sympy
    from torch.utils._sympy.functions import FloorDiv, Max

    s, t = (sympy.Symbol(name, positive=True, integer=True) for name in ("s0", "s1"))
    formula = FloorDiv(s * t + offset, divisor) * t - Max(s, 2 * t) + s**2
    size, known = sizes.Expression(sympy.srepr(formula), None), sizes.Sizes()
    known.symbols = {"s0": "n", "s1": "m"}
    want = formula.subs({s: n, t: m})
    assert sizes.evaluate(size.term, {"s0": n, "s1": m}.get) == want
    assert eval(known.dim(size), {"n": np.int64(n), "m": np.int64(m)}) == want


@pytest.mark.parametrize(("to", "name"), [("onnx", "m.onnx"), ("tflite", "m.tflite")])
def test_a_quantized_file_keeps_its_integers(to, name, tmp_path):
    codes, scales = (randn(64, 64) * 40).clamp(-127, 127).char(), randn(64).abs() / 500

    def rounded(x, scale):
        grid = (scale, -3, -128, 127, torch.int8)
        return QUANTIZED.dequantize_per_tensor(QUANTIZED.quantize_per_tensor(x, *grid), *grid)

    def dense(x):
        weight = QUANTIZED.dequantize_per_channel(codes, scales, None, 0, -127, 127, torch.int8)
        return rounded(nn.functional.linear(rounded(x, 0.03), weight), 0.05)

    x = randn(5, 64)
    model = modelport.convert(saved(export(dense, [x]), tmp_path), to=to, verify=True)
    assert_same(list(model.run(x.numpy()).values()), arrays(dense(x)), 0, 0.0501)  # one step
    model.save(tmp_path / name)
    assert (tmp_path / name).stat().st_size < 2 * codes.numel()
