"""However a source's scopes cut across its graph, the code computes the same."""

import random

import pytest

import modelport
from tests.support import assert_same, floats, run
from tests.targets.paddle.support import imported, ported, predict, text_of, trainable

SCOPES = ["", "a", "a/inner", "a/inner/deep", "b", "b/inner", "block_0", "block_1", "block_2"]


def tangle(seed):
    """Steps in any scope that read any earlier value, with shared weights and control flow."""
    chance, b, weights = random.Random(seed), modelport.Builder(), {}

    def weight(name, *shape):
        if name not in weights:
            weights[name] = b.parameter(name, floats(*shape, seed=len(weights)) / 2)
        return weights[name]

    def steps(values, count, depth=0):
        values, scope = list(values), chance.choice(SCOPES)
        for _ in range(count):
            scope = scope if chance.random() < 0.6 else chance.choice(SCOPES)
            owner = scope if chance.random() < 0.85 else chance.choice(SCOPES)
            layer = chance.choice("pqr")
            with b.layer(f"{scope}/{layer}"):
                values.append(step(values, f"{owner}/{layer}", depth))
        return values

    def step(values, name, depth):
        x, other = chance.choice(values[-2:]), chance.choice(values)
        match chance.choice("ddddwast" + "il" * (depth < 2)):
            case "d":
                return b.Tanh(x @ weight(f"{name}/kernel", 3, 3))
            case "w":
                return x * weight(f"{name}/gain", 3)
            case "a":
                return x - other
            case "s":
                return b.reshape(b.reshape(x, -1) * 0.5, b.dim(other, 0), 3)
            case "t":
                return b.Sin(x)
            case "i":
                branches = [lambda: steps(values, 3, depth + 1)[-1:]] * 2
                return b.if_(b.ReduceSum(x, keepdims=0) > 0, *branches)[0]

        def body(_, y):
            return None, [steps([*values, y], 3, depth + 1)[-1] + y], []

        return b.loop(body, [x], trips=2)[0]

    values = steps([b.input("x", "float32", ["N", 3])], 14)
    b.output(values[-1] + values[-2], "y")
    b.output(b.Neg(chance.choice(values)), "z")
    return b


@pytest.mark.parametrize("seed", range(60))
def test_tangled_scopes_compute_the_same(seed, tmp_path):
    x = floats(2, 3, seed=seed)
    net = ported(tangle(seed), tmp_path, optimize=bool(seed % 2))
    assert_same(predict(net, x), run(modelport.convert(tangle(seed)), x))


def stacked(widths):
    b = modelport.Builder()
    x = b.input("x", "float32", ["N", 4])
    for index, width in enumerate(widths):
        for name, shape in ("up", (4, width)), ("down", (width, 4)):
            scope = f"bert/encoder/layer_{index}/{name}"
            with b.layer(f"{scope}/MatMul"):
                x = b.Tanh(x @ b.parameter(f"{scope}/kernel", floats(*shape, seed=index)))
    b.output(x, "y")
    return b


def test_numbered_scopes_become_a_list_whose_class_takes_their_sizes(tmp_path):
    net, x = ported(stacked([2, 3, 3]), tmp_path), floats(2, 4)
    assert list(trainable(net))[:3] == [f"layer.{k}.weight" for k in ("0.up", "0.down", "1.up")]
    assert "[Layer(2), *[Layer(3) for _ in range(2)]]" in text_of(net)
    assert_same(predict(net, x), run(modelport.convert(stacked([2, 3, 3])), x))


@pytest.mark.parametrize(
    "path", ["class.in.0", "train.forward", "Model.F", "a.9999999", "重み.ß", "a..b"]
)
def test_any_path_of_a_module_is_safe(path, tmp_path):
    b, x = modelport.Builder(), floats(2, 2)
    y = b.input("x", "float32", [2, 2])
    for name in "one", "two":
        with b.layer(f"{path}.{name}/linear"):
            y @= b.parameter(f"{path}.{name}.weight", floats(2, 2))
    b.output(y, "y")
    b.finish().modules = {path: path, path.partition(".")[0]: "Model"}
    modelport.convert(b).save_paddle(tmp_path)
    assert_same(predict(imported(tmp_path).load(), x), [x @ floats(2, 2) @ floats(2, 2)])
    assert (tmp_path / "model.py").read_bytes().isascii()
