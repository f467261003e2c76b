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
            guard_block(program.global_block())
        paddle.save(program, f"{prefix}.json")


def guard_block(block: Any) -> None:
    # With oneDNN these fail or lose NaN. It leaves float64 to Paddle's own kernels.
    faulty: tuple[str, ...] = ("pad", "clip", "relu6", "exp", "max", "min")
    faulty += ("bilinear_interp", "nearest_interp")
    for op in list(block.ops):
        for inner in op.blocks():
            guard_block(inner)
        dialect, _, name = op.name().partition(".")
        if dialect != "pd_op" or not op.num_operands():
            continue
        for y in op.results():
            if y.use_empty() or not y.is_dense_tensor_type():
                continue
            readers, is_float = y.all_used_ops(), y.dtype == paddle.float32
            if is_float and name in faulty:
                paddle.pir.set_insertion_point(op)
                wide = op.operand_source(0).astype("float64")
                op.operand(0).set_source(wide)
                y.set_type(paddle.pir.create_shaped_type(wide.type(), y.shape))
            elif is_float and len(readers) == 1:
                continue
            # oneDNN lets one reader overwrite what the next needs, and drops steps
            # when it fuses other types than float32. A copy prevents both.
            paddle.pir.set_insertion_point_after(op)
            copy = paddle.assign(y.astype("float32") if is_float else y)
            for reader in readers:
                for operand in reader.operands():
                    if operand.source().is_same(y):
                        operand.set_source(copy)
