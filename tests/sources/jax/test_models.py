"""Files and live functions, and the operators that are found again in them."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import modelport
from tests.support import assert_same, floats, operators, run, session_of

X, W = floats(3, 6, 8), floats(8, 8)


def open_batch(function, **more):
    x = jax.ShapeDtypeStruct(jax.export.symbolic_shape("batch, 6, 8"), "float32")
    return jax.export.export(jax.jit(function), **more)(x)


def block(x):
    heads = jax.nn.standardize(x @ W).reshape(-1, 6, 2, 4)
    y = jax.nn.dot_product_attention(heads, heads * 2, heads + 1)
    y = jax.nn.dot_product_attention(y, heads, heads, is_causal=True)
    y = jax.nn.gelu(jax.nn.gelu(y), approximate=False)
    y = jax.lax.reduce_window(y, 0.0, jax.lax.add, (1, 2, 2, 1), (1, 2, 1, 1), "VALID") / 4
    return jax.nn.log_softmax(jax.nn.leaky_relu(y)), jax.nn.relu6(x).mean(1)


def test_the_usual_operators_are_found_again():
    model = modelport.convert(open_batch(block), opset=23)
    assert_same(run(model, X), [np.asarray(y) for y in jax.jit(block)(X)])
    found = operators(model)
    once = ["LayerNormalization", "AveragePool", "LogSoftmax", "LeakyRelu", "Clip", "ReduceMean"]
    assert [found[name] for name in ("Attention", "Gelu", *once)] == [2, 2] + [1] * len(once)
    assert not {"Exp", "Shape", "ReduceSum"} & set(found)


def test_near_misses_stay_as_they_are():
    def almost(x):
        square = x[:, :, :6]
        powers = jnp.exp(square - square.max(2, keepdims=True))
        across = jnp.exp(square - square.max(2)[:, None])
        return powers / powers.sum(2)[:, None], across / across.sum(2)[:, None], x.sum(1) / 5

    model = modelport.convert(open_batch(almost))
    assert_same(run(model, X), [np.asarray(y) for y in jax.jit(almost)(X)])
    assert not {"Softmax", "ReduceMean"} & set(operators(model))


def test_a_file_for_several_platforms_is_pinned_and_verified(tmp_path):
    exported = open_batch(lambda x: {"y": jnp.tanh(x @ W)}, platforms=["cuda", "cpu"])
    (tmp_path / "model.bin").write_bytes(exported.serialize())
    model = modelport.convert(tmp_path / "model.bin", inputs="x[2,6,8]")
    assert [(port.name, tuple(port.shape)) for port in model.outputs] == [("y", (2, 6, 8))]
    assert model.verify()


def test_a_live_function_with_open_sizes_and_an_unread_argument():
    def function(unread, batch):
        y = jax.lax.conv(batch["x"], W.reshape(2, 8, 4)[:, :6], (2,), "SAME")
        pooled = jax.lax.reduce_window(y, -np.inf, jax.lax.max, (1, 1, 3), (1, 1, 2), "SAME")
        return (pooled.astype("bfloat16") * jnp.bfloat16([[1], [2]])).astype("float32")

    model = modelport.convert(jax.jit(function), sample=(W, {"x": X}), inputs="batch_x[n,6,width]")
    for x in (floats(1, 6, 9), floats(2, 6, 14)):
        assert_same(run(model, unread=W, batch_x=x), [np.asarray(function(W, {"x": x}))], rtol=1e-2)


def test_a_nan_in_a_masked_key_stays_hidden():
    def attend(query, key, value):
        return jax.nn.dot_product_attention(query, key, value, mask=np.arange(6) < 5)

    query, key, value = (floats(2, 6, 2, 4, seed=seed) for seed in range(3))
    key[:, 5] = np.nan
    model = modelport.convert(jax.jit(attend), sample=(query, key, value), opset=23)
    assert_same(run(model, query, key, value), [np.asarray(attend(query, key, value))])


def test_sizes_that_break_the_constraints_stop_the_run():
    shape = jax.export.symbolic_shape("2*n + 1", constraints=["n <= 3"])
    exported = jax.export.export(jax.jit(jnp.tanh))(jax.ShapeDtypeStruct(shape, "float32"))
    session = session_of(modelport.convert(exported))
    assert_same(run(session, floats(5)), [np.tanh(floats(5))])
    for size in (1, 4, 9):
        with pytest.raises(Exception, match="constraints_of_the_export"):
            run(session, floats(size))


def test_exchanges_of_one_device_with_itself():
    def exchange(x):
        parts = jax.lax.psum(x, "d"), jax.lax.all_gather(x, "d", tiled=True)
        return sum(parts) + jax.lax.ppermute(x, "d", [(0, 0)]) + jax.lax.axis_index("d")

    mesh = jax.sharding.Mesh(jax.devices()[:1], ["d"])
    function = jax.jit(
        jax.shard_map(exchange, mesh=mesh, in_specs=jax.P("d"), out_specs=jax.P("d"))
    )
    assert_same(run(modelport.convert(function, sample=W), W), [np.asarray(function(W))])


def test_results_that_lapack_alone_can_give_are_refused():
    def in_loop(v):
        return jax.lax.fori_loop(0, 2, lambda _, y: y @ v, W)

    uses = {
        "plain": lambda v: v,
        "squared": lambda v: v @ v,
        "other_vectors": lambda v: v[:, :2] @ v[:, 2:4].T,
        "not_diagonal": lambda v: v @ W @ v.T,
        "across": lambda v: v * v.T,
        "summed": lambda v: v.sum(1) ** 2,
        "shifted": lambda v: abs(v + 1),
        "in_loop": in_loop,
    }

    def function(x):
        results = [jnp.linalg.eigvals(x), abs(jnp.linalg.svd(x[:3])[2])]
        return results + [use(jnp.linalg.eigh(x + i)[1]) for i, use in enumerate(uses.values())]

    exported = jax.export.export(jax.jit(function))(W)
    for index in range(len(uses) + 2):
        reason = "their signs" if index else "order of the eigenvalues"
        with pytest.raises(modelport.UnsupportedError, match=reason):
            modelport.convert(exported, outputs=f"output_{index}")


def test_a_signature_of_another_function_is_an_error(tmp_path):
    exported = open_batch(jnp.tanh)
    other = jax.export.export(jax.jit(jnp.tanh))(X[0])
    mixed = dataclasses.replace(other, mlir_module_serialized=exported.mlir_module_serialized)
    (tmp_path / "model.jax").write_bytes(mixed.serialize())
    with pytest.raises(modelport.ModelportError, match="is damaged or cut short"):
        modelport.convert(tmp_path / "model.jax")


def test_damaged_bytecode_is_an_error(tmp_path):
    content = open_batch(jnp.tanh).serialize()
    start = content.index(b"StableHLO_v") + 24
    content[start : start + 40] = b"\xff" * 40
    (tmp_path / "model.jax").write_bytes(content)
    with pytest.raises(modelport.ModelportError, match="damaged"):
        modelport.convert(tmp_path / "model.jax")
