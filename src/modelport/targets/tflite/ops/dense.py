"""Matrix products."""

from __future__ import annotations

from modelport.ir import Val
from modelport.ops.arithmetic import affine
from modelport.passes.matching import made_by, perm_of, private
from modelport.targets.tflite.kernels import MAX_RANK, XNNPACK_RANK
from modelport.targets.tflite.selector import Selector, layer, op


def is_weight(x: Val) -> bool:
    while (node := made_by(x, "DequantizeLinear", "Transpose")) is not None:
        x = node.inputs[0]
    return x.is_const


@layer("Gemm")
def gemm(
    b: Selector,
    x: Val,
    w: Val,
    bias: Val | None = None,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: int = 0,
    transB: int = 0,
) -> Val:
    x = b.move_axis(x, -1, -2) if transA and x.rank > 1 else x
    y = affine(x @ (b.transpose(w, [1, 0]) if transB else w), alpha, 0)
    return y if bias is None or beta == 0 else y + affine(bias, beta, 0)


@op("MatMul")
def matmul(b: Selector, x: Val, y: Val) -> Val:
    if x.rank == 1:
        return b.squeeze(x[None] @ y, [-1 if y.rank == 1 else -2])
    if y.rank == 1:
        return b.squeeze(x @ y[:, None], [-1])
    if x.dtype.is_integer() or x.dims[-1] == 0:
        return b.ReduceSum(x[..., None] * y[..., None, :, :], [-2], keepdims=0)
    if x.rank > XNNPACK_RANK and y.rank == 2:
        return b.reshape(b.Flatten(x, axis=-1) @ y, b.shape(x, 0, -1), b.dim(y, 1))
    if y.rank == 2 and is_weight(y):
        return b.builtin("FULLY_CONNECTED", x, b.arranged(y, [1, 0]), keep_num_dims=x.rank > 2)
    if max(x.rank, y.rank) > MAX_RANK["BATCH_MATMUL"]:
        return _with_one_batch_axis(b, x, y)
    turn = private(y, "Transpose")
    if turn and perm_of(turn) == [*range(y.rank - 2), y.rank - 1, y.rank - 2]:
        return b.builtin("BATCH_MATMUL", x, turn.inputs[0], adj_y=True)
    return b.builtin("BATCH_MATMUL", x, y)


def _with_one_batch_axis(b: Selector, x: Val, y: Val) -> Val:
    x = b.Expand(x, b.vector(b.shape(y, 0, -2), 1, 1))
    y = b.Expand(y, b.vector(batch := b.shape(x, 0, -2), 1, 1))
    one, other = (b.reshape(v, b.ReduceProd(batch), b.shape(v, -2)) for v in (x, y))
    return b.reshape(one @ other, batch, b.dim(x, -2), b.dim(y, -1))
