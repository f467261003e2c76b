from typing import Any

import paddle
from paddle import nn


def save_for_inference(model: nn.Layer, specs: list[Any], prefix: Any) -> None:
    """`paddle.jit.save`, with guards against the faults of oneDNN."""
    static = paddle.jit.to_static(model, specs, full_graph=True)
    paddle.jit.save(static, str(prefix), skip_prune_program=True)  # keeps unused inputs
    with paddle.pir_utils.IrGuard():
        program = paddle.load(f"{prefix}.json")
        passes = paddle.pir.PassManager()
        passes.add_pass("common_subexpression_elimination_pass", {})
        passes.run(program)
        with paddle.static.program_guard(program):
            guard_block(program.global_block(), set())
        paddle.save(program, f"{prefix}.json")


def guard_block(block: Any, fixed: set[int]) -> None:
    """`fixed` gathers the values that depend on weights and constants alone."""
    for op in list(block.ops):
        for inner in op.blocks():
            guard_block(inner, fixed)
        is_fixed = [x.hash() in fixed for x in op.operands_source() if x.initialized()]
        if all(is_fixed) and op.name() != "pd_op.data" and not op.num_regions():
            fixed.update(y.hash() for y in op.results())
        for y in op.results() if op.name().startswith("pd_op.") and is_fixed else ():
            if y.is_dense_tensor_type() and not y.use_empty():
                if is_float := y.dtype == paddle.float32:
                    widen_if_faulty(op, y, is_fixed)
                copy_if_exposed(op, y, is_float, fixed)


def widen_if_faulty(op: Any, y: Any, is_fixed: list[bool]) -> None:
    """With oneDNN these fail or lose NaN. It leaves float64 to Paddle's own kernels."""
    name = op.name().removeprefix("pd_op.")
    is_faulty = name in ("pad", "clip", "relu6", "exp", "max", "min")
    # It keeps the kernel of the first request for all others.
    is_stale = name.startswith(("conv", "depthwise")) and not is_fixed[1]
    if is_faulty or is_stale or name in ("bilinear_interp", "nearest_interp"):
        paddle.pir.set_insertion_point(op)
        for operand in op.operands()[: 1 + is_stale]:
            operand.set_source(wide := operand.source().astype("float64"))
        y.set_type(paddle.pir.create_shaped_type(wide.type(), y.shape))


def copy_if_exposed(op: Any, y: Any, is_float: bool, fixed: set[int]) -> None:
    """oneDNN lets one reader overwrite what the next needs, and drops steps when it
    fuses other types than float32. It also keeps the first bias that it has fused."""
    readers = y.all_used_ops()
    is_fused = (op.name(), readers[0].name()) == ("pd_op.matmul", "pd_op.add")
    kept = op.operands_source()[1:] + readers[0].operands_source()
    is_stale = is_fused and sum(x.persistable for x in kept) != 2
    if y.dtype != paddle.float32 or len(readers) > 1 or is_stale:
        paddle.pir.set_insertion_point_after(op)
        copy = paddle.assign(y.astype("float32") if is_float else y)
        for operand in [x for reader in readers for x in reader.operands()]:
            if operand.source().is_same(y):
                operand.set_source(copy)
        if y.hash() in fixed:
            fixed.add(copy.hash())
