"""Operations that JAX never writes, from StableHLO's text. XLA gives the expected values."""

import dataclasses

import jax
import numpy as np
import pytest
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

import modelport
from tests.support import assert_same, floats, operators, run

X, VECTOR = floats(4, 3, 2), floats(3, seed=1)
T, V = "tensor<4x3x2xf32>", "tensor<3xf32>"
_ELEMENTS = {"float32": "f32", "uint64": "ui64", "uint32": "ui32"}


def exported(body, inputs, outputs):
    """The inputs are `%x0` and so on, and the results `%y0`. The outputs only give the types."""

    def typed(x):
        return f"tensor<{''.join(f'{size}x' for size in x.shape)}{_ELEMENTS[x.dtype.name]}>"

    arguments = ", ".join(f"%x{index}: {typed(x)}" for index, x in enumerate(inputs))
    names, types = (f"%y{index}" for index in range(len(outputs))), ", ".join(map(typed, outputs))
    text = (
        f"func.func @main({arguments}) -> ({types}) {{{body} return {', '.join(names)} : {types}}}"
    )
    like = jax.export.export(jax.jit(lambda *_: outputs, keep_unused=True))(*inputs)
    bytecode = stablehlo.serialize_portable_artifact_str(f"module @m {{{text}}}", "1.8.0")
    return dataclasses.replace(like, mlir_module_serialized=bytecode)


def check(body, inputs, outputs):
    function = exported(body, inputs, outputs)
    model = modelport.convert(function)
    assert_same(run(model, *inputs), list(map(np.asarray, function.call(*inputs))))


def interpreted(function, x):
    """By StableHLO's reference interpreter, for what XLA does not run on a CPU."""
    with ir.Context() as context, ir.Location.unknown():
        stablehlo.register_dialect(context)
        module = stablehlo.deserialize_portable_artifact(context, function.mlir_module_serialized)
        return list(map(np.array, stablehlo.eval_module(module, [ir.DenseElementsAttr.get(x)])))


def test_batch_normalisation():
    settings = "{epsilon = 0.01 : f32, feature_index = 1 : i64}"
    body = f"""
      %y0, %y1, %y2 = "stablehlo.batch_norm_training"(%x0, %x1, %x1) {settings}
        : ({T}, {V}, {V}) -> ({T}, {V}, {V})
      %y3 = "stablehlo.batch_norm_inference"(%x0, %x1, %y1, %x1, %y2) {settings}
        : ({T}, {V}, {V}, {V}, {V}) -> {T}
      %y4, %y5, %y6 = "stablehlo.batch_norm_grad"(%x0, %x1, %y1, %y2, %x2) {settings}
        : ({T}, {V}, {V}, {V}, {T}) -> ({T}, {V}, {V})
    """
    check(body, [X, VECTOR, floats(4, 3, 2, seed=2)], [X, VECTOR, VECTOR, X, X, VECTOR, VECTOR])


@pytest.mark.parametrize(("algorithm", "size"), [("PHILOX", 3), ("THREE_FRY", 2)])
def test_random_bits_of_64(algorithm, size):
    state = np.uint64([0xFEDCBA9876543210, 2**64 - 2, 7][:size])
    body = f"""
      %y0, %y1 = stablehlo.rng_bit_generator %x0, algorithm = {algorithm}
        : (tensor<{size}xui64>) -> (tensor<{size}xui64>, tensor<3x3xui64>)
    """
    with jax.enable_x64():
        check(body, [state], [state, np.zeros((3, 3), "uint64")])


@pytest.mark.parametrize(
    ("kind", "mean", "deviation"), [("UNIFORM", 3.5, 3 / 12**0.5), ("NORMAL", 2, 5)]
)
def test_random_numbers_follow_their_distribution(kind, mean, deviation):
    body = f"""
      %size = stablehlo.constant dense<40000> : tensor<1xi64>
      %y0 = stablehlo.rng %x0, %x1, %size, distribution = {kind}
        : (tensor<f32>, tensor<f32>, tensor<1xi64>) -> tensor<40000xf32>
    """
    inputs = [np.float32(2), np.float32(5)]
    [y] = run(modelport.convert(exported(body, inputs, [floats(40000)])), *inputs)
    assert [y.mean(), y.std()] == pytest.approx([mean, deviation], abs=0.15)


def test_quantised_types():
    def tensor(shape, steps):
        return f"tensor<{shape}x!quant.uniform<{steps}>>"

    x, turned = (tensor(shape, "i8:f32, 0.02:3") for shape in ("3x2", "2x3"))
    weights, product = (
        tensor("3x2", "i8<-127:127>:f32:1, {0.01,0.03}"),
        tensor("2x2", "i8:f32, 0.1:-4"),
    )
    unsigned, wide = tensor("2x2", "u8<9:80>:f32, 0.03:50"), tensor("2x2", "i32:f32, 1.0e-3")
    fine = tensor("2x2", "i8:f32, 0.0081")
    body = f"""
      %x = stablehlo.uniform_quantize %x0 : (tensor<3x2xf32>) -> {x}
      %t = stablehlo.transpose %x, dims = [1, 0] : ({x}) -> {turned}
      %w = stablehlo.constant() {{value = dense<[[-127, 5], [60, 127], [1, -90]]> : tensor<3x2xi8>}}
        : () -> {weights}
      %p = stablehlo.dot_general %t, %w, contracting_dims = [1] x [0]
        : ({turned}, {weights}) -> {product}
      %h = stablehlo.tanh %p : ({product}) -> {fine}
      %u = stablehlo.uniform_quantize %h : ({fine}) -> {unsigned}
      %q = stablehlo.uniform_quantize %u : ({unsigned}) -> {wide}
      %y0 = stablehlo.uniform_dequantize %p : ({product}) -> tensor<2x2xf32>
      %y1 = stablehlo.uniform_dequantize %q : ({wide}) -> tensor<2x2xf32>
    """
    function = exported(body, [X[0] * 2], [X[0, :2]] * 2)
    model = modelport.convert(function)
    assert_same(run(model, X[0] * 2), interpreted(function, X[0] * 2))
    assert operators(model)["QuantizeLinear"] >= 3
