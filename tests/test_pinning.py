"""A size or a new name for a named dimension holds in every input, whatever the source."""

import numpy as np
import onnx
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import modelport
from modelport import ModelportError
from modelport.core.options import parse_inputs
from modelport.core.pinning import pin_together
from tests.support import floats

X, Y = floats(4, 1), floats(4, 1, seed=1)


def onnx_sum(x="batch,1", y="batch,1"):
    header = '<ir_version: 10, opset_import: ["" : 21]>'
    return onnx.parser.parse_model(
        f"{header} sum (float[{x}] x, float[{y}] y) => (float[{x}] z) {{ z = Add(x, y) }}"
    )


def jax_sum():
    jax = pytest.importorskip("jax")
    spec = jax.ShapeDtypeStruct(jax.export.symbolic_shape("batch, 1"), np.float32)
    return jax.export.export(jax.jit(lambda x, y: x + y))(spec, spec)


def pytorch_sum():
    torch = pytest.importorskip("torch")

    class Sum(torch.nn.Module):
        def forward(self, x, y):
            return x + y

    rows = {0: torch.export.Dim("batch")}
    return torch.export.export(
        Sum(), (torch.tensor(X), torch.tensor(Y)), {}, dynamic_shapes=[rows] * 2
    )


def coreml_sum():
    models = pytest.importorskip("coremltools").models
    x, y, z = ((name, models.datatypes.Array(1)) for name in "xyz")
    builder = models.neural_network.NeuralNetworkBuilder([x, y], [z], use_float_arraytype=True)
    builder.add_elementwise("sum", ["x", "y"], "z", "ADD")
    return builder.spec


def sklearn_sum():
    frame = pd.DataFrame({"x": X[:, 0], "y": Y[:, 0]})
    columns = make_column_transformer((StandardScaler(), ["x"]), ("passthrough", ["y"]))
    return make_pipeline(columns, Ridge(1e-9)).fit(frame, X + Y)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("make", [onnx_sum, jax_sum, pytorch_sum, coreml_sum, sklearn_sum])
def test_a_pin_holds_in_every_input(make):
    source = make()
    for pin, rows in (("x[4,1]", 4), ("y[rows,-1]", "rows"), ("x[-1,1],y[4,1]", 4)):
        model = modelport.convert(source, inputs=pin)
        assert {port.name: port.shape for port in model.inputs} == {"x": (rows, 1), "y": (rows, 1)}
        assert model.outputs[0].shape[0] == rows
        [got] = model.run({"x": X, "y": Y}).values()
        np.testing.assert_allclose(got.reshape(-1, 1), X + Y, atol=1e-5)
    with pytest.raises(ModelportError, match=r"cannot be [45]\b.* [45]\b"):
        modelport.convert(source, inputs="x[4,1],y[5,1]")


@pytest.mark.parametrize(
    ("pins", "mask"),
    [
        ("ids[1,8]", (1, "past + 8")),
        ("ids[N,T]", ("N", "past + T")),
        ("ids[1,8],cache[-1,3]", (1, 11)),
        ("ids[1,8],mask[batch,20]", (1, 20)),
        ("ids[length,batch]", ("length", "past + batch")),
    ],
)
def test_a_formula_follows_its_names(pins, mask):
    declared = {"ids": ("batch", "length"), "cache": ("batch", "past")}
    declared["mask"] = ("batch", "past + length")
    assert pin_together(declared, parse_inputs(pins))[0]["mask"] == mask


def test_a_name_that_stands_twice_in_an_onnx_input_promises_nothing():
    model = modelport.convert(onnx_sum("any,any", "any,any"), inputs="x[2,3]")
    assert [port.shape for port in model.inputs] == [(2, 3), ("any", "any")]


def test_a_tabular_model_cannot_start_at_a_step():
    with pytest.raises(ModelportError, match=r"no input named 'ridge'. The choices are 'x', 'y'"):
        modelport.convert(sklearn_sum(), inputs="ridge")
