from typing import Any

import paddle
from paddle import nn


def save_for_inference(model: nn.Layer, specs: list[Any], prefix: Any) -> None:
    """`paddle.jit.save`, with guards against the faults of oneDNN."""
    static = paddle.jit.to_static(model, input_spec=specs, full_graph=True)
    paddle.jit.save(static, str(prefix))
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
    # With oneDNN these fail or lose NaN. It leaves float64 to Paddle's own kernels.
    faulty: tuple[str, ...] = ("pad", "clip", "relu6", "exp", "max", "min")
    faulty += ("bilinear_interp", "nearest_interp")
    for op in list(block.ops):
        for inner in op.blocks():
            guard_block(inner, fixed)
        dialect, _, name = op.name().partition(".")
        is_fixed = [x.hash() in fixed for x in op.operands_source() if x.initialized()]
        if all(is_fixed) and name != "data" and not op.num_regions():
            fixed.update(y.hash() for y in op.results())
        if dialect != "pd_op" or not op.num_operands():
            continue
        for y in op.results():
            if y.use_empty() or not y.is_dense_tensor_type():
                continue
            readers, is_float = y.all_used_ops(), y.dtype == paddle.float32
            # It keeps a kernel or a fused bias of the first request for all others.
            is_stale = name.startswith(("conv", "depthwise")) and not is_fixed[1]
            is_fused = (name, readers[0].name()) == ("matmul", "pd_op.add")
            kept = op.operands_source()[1:] + readers[0].operands_source()
            is_safe = not is_fused or sum(x.persistable for x in kept) == 2
            if is_float and (name in faulty or is_stale):
                paddle.pir.set_insertion_point(op)
                for operand in op.operands()[: 1 + is_stale]:
                    operand.set_source(wide := operand.source().astype("float64"))
                y.set_type(paddle.pir.create_shaped_type(wide.type(), y.shape))
            elif is_float and len(readers) == 1 and is_safe:
                continue
            # oneDNN lets one reader overwrite what the next needs, and drops steps
            # when it fuses other types than float32. A copy prevents both.
            paddle.pir.set_insertion_point_after(op)
            copy = paddle.assign(y.astype("float32") if is_float else y)
            for reader in readers:
                for operand in reader.operands():
                    if operand.source().is_same(y):
                        operand.set_source(copy)
            if y.hash() in fixed:
                fixed.add(copy.hash())
