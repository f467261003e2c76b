"""Matrix products."""

from __future__ import annotations

import numpy as np

from modelport.ir import Val
from modelport.ir.registry import registry
from modelport.passes.matching import either_way, has_one_reader, made_by, perm_of
from modelport.targets.paddle.code import Code, Operand, op
from modelport.targets.paddle.members import Weight, is_stored
from modelport.targets.paddle.narrow import rounded
from modelport.targets.paddle.spelling import call, literal, single


def _linear(c: Code, weight: Val, bias: Val | None, transposed: bool = False) -> str | None:
    if weight.kind not in ("parameter", "buffer") or weight.rank != 2:
        return None
    sizes = weight.dims[::-1] if transposed else weight.dims
    return c.sublayer(
        call("nn.Linear", *sizes, bias_attr=None if bias else False),
        weight=Weight(weight, np.transpose if transposed else None),
        bias=bias and Weight(bias, None if bias.rank == 1 else np.ravel),
    )


def _is_bias(bias: Val, y: Val) -> bool:
    if not is_stored(bias) or not y.shape:
        return False
    return 0 < bias.rank <= y.rank and bias.dims == (1,) * (bias.rank - 1) + y.dims[-1:]


def is_transposed_weight(x: Val) -> bool:
    """Whether it is a stored matrix, transposed only to be the second factor of products."""
    turn = made_by(x, "Transpose")
    if not turn or not is_stored(turn.inputs[0]) or perm_of(turn) != [1, 0]:
        return False
    is_factor = all((node.op_type, i) == ("MatMul", 1) for node, i in x.value.uses())
    is_plain = x.dtype.is_floating_point() and not registry("paddle").is_added("MatMul")
    return is_factor and is_plain and not x.value.is_graph_output()


@op("MatMul")
def matmul(c: Code, x: Operand, weight: Operand) -> str | None:
    y, is_turned = c.result, is_transposed_weight(weight)
    matrix = c.operand(weight.producer.inputs[0]) if weight.producer and is_turned else weight
    after = y.consumers[0] if has_one_reader(y) else None
    if after and after.op_type == "Add":
        for product, bias in either_way(after):
            if (
                product == y
                and _is_bias(bias, y)
                and (layer := _linear(c, matrix, bias, is_turned))
            ):
                c.give(after.outputs[0], rounded("Add", after.outputs[0], f"{layer}({x})"))
                return None
    if layer := _linear(c, matrix, None, is_turned):
        return f"{layer}({x})"
    return call("paddle.matmul", x, matrix, transpose_y=is_turned or None)


@op("Gemm")
def gemm(
    c: Code,
    x: Operand,
    weight: Operand,
    bias: Operand | None = None,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: int = 0,
    transB: int = 0,
) -> str:
    bias = bias if beta else None
    own = bias if bias and alpha == beta == 1 and _is_bias(bias, c.result) else None
    if layer := _linear(c, weight, own, bool(transB)):
        text = f"{layer}({x}.T)" if transA else f"{layer}({x})"
        bias = None if own else bias
    else:
        flags = {"transpose_x": bool(transA) or None, "transpose_y": bool(transB) or None}
        text = call("paddle.matmul", x, weight, **flags)
    text += f" * {literal(single(alpha))}" * (alpha != 1)
    return f"{text} + {bias}{f' * {literal(single(beta))}' * (beta != 1)}" if bias else text


@op("Einsum")
def einsum(c: Code, *inputs: Operand, equation: str) -> str:
    terms, arrow, result = equation.replace(" ", "").partition("->")
    if not arrow:
        once = sorted(letter for letter in terms if letter.isalpha() and terms.count(letter) == 1)
        result = "..." * ("..." in terms) + "".join(once)
    # Paddle takes upper and lower case for the same letter.
    spare = (letter for letter in "abcdefghijklmnopqrstuvwxyz" if letter not in terms)
    lower = {ord(letter): next(spare) for letter in dict.fromkeys(terms) if letter.isupper()}
    return call("paddle.einsum", literal(f"{terms}->{result}".translate(lower)), *inputs)


@op("Det")
def determinant(c: Code, x: Operand) -> str:
    return f"paddle.linalg.det({x})"
