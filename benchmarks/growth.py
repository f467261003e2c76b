"""Times the conversion of ever larger models, to show that time grows no faster than size.

python benchmarks/growth.py
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from modelport.sources.tensorflow import messages

SIZES = (1_000, 10_000, 100_000)
RNG = np.random.default_rng(0)


def onnx_chain(path, size):
    """Residual blocks of four nodes, each on top of the last."""
    nodes, weights, x = [], [], "x"
    for i in range(size // 4):
        for name, shape in ((f"w{i}", (4, 4)), (f"b{i}", 4)):
            weights.append(numpy_helper.from_array(RNG.random(shape, np.float32), name))
        nodes += [
            helper.make_node("MatMul", [x, f"w{i}"], [f"product{i}"]),
            helper.make_node("Add", [f"product{i}", f"b{i}"], [f"sum{i}"]),
            helper.make_node("Tanh", [f"sum{i}"], [f"tanh{i}"]),
            helper.make_node("Add", [f"tanh{i}", x], [x := f"y{i}"]),
        ]
    ends = ([helper.make_tensor_value_info(name, 1, ["N", 4])] for name in ("x", x))
    graph = helper.make_graph(nodes, "chain", *ends, weights)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), path)


def tensorflow_chain(path, size):
    """Residual convolutions of four nodes. All are one region for the layout pass."""
    graph = messages.GraphDef()

    def add(name, op, *inputs):
        attrs = graph.node.add(name=name, op=op, input=inputs).attr
        attrs["T" if inputs else "dtype"].type = 1
        return attrs

    def set_shape(shape, sizes):
        for dim in sizes:
            shape.dim.add(size=dim)

    set_shape(add(x := "x", "Placeholder")["shape"].shape, (-1, 8, 8, 2))
    for i in range(size // 4):
        kernel = add(f"w{i}", "Const")["value"].tensor
        kernel.dtype, kernel.tensor_content = 1, RNG.random(36, np.float32).tobytes()
        set_shape(kernel.tensor_shape, (3, 3, 2, 2))
        attrs = add(f"conv{i}", "Conv2D", x, f"w{i}")
        attrs["strides"].list.i[:], attrs["padding"].s = [1] * 4, b"SAME"
        add(f"relu{i}", "Relu", f"conv{i}")
        add(f"y{i}", "AddV2", f"relu{i}", x)
        x = f"y{i}"
    path.write_bytes(graph.SerializeToString())


def lightgbm_forest(path, size):
    head = "tree\nversion=v4\nnum_class=1\nnum_tree_per_iteration=1\nlabel_index=0\n"
    head += "max_feature_idx=2\nobjective=regression\nfeature_names=a b c\n"
    head += "feature_infos=[0:1] [0:1] [0:1]\n"
    trees = [
        f"Tree={i}\nnum_leaves=4\nnum_cat=0\nsplit_feature=0 1 2\nthreshold={a} {b} {c}\n"
        f"decision_type=2 2 2\nleft_child=1 -1 -3\nright_child=2 -2 -4\nleaf_value={c} {b} {a} 1\n"
        for i, (a, b, c) in enumerate(RNG.random((size, 3)))
    ]
    path.write_text("\n".join([head, *trees, "end of trees\n"]))


def seconds(make, size, *flags):
    with tempfile.TemporaryDirectory() as scratch:
        source, target = Path(scratch, "source"), Path(scratch, "target")
        make(source, size)
        command = [sys.executable, "-m", "modelport", "convert", source, "-o", target, *flags]
        started = time.perf_counter()
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        return time.perf_counter() - started


print(f"| Nodes or trees | {' | '.join(f'{size:,}' for size in SIZES)} |")
print("|---" * (len(SIZES) + 1) + "|")
for title, make, *flags in [
    ("ONNX", onnx_chain),
    ("TensorFlow", tensorflow_chain),
    ("TensorFlow to Paddle", tensorflow_chain, "--to", "paddle"),
    ("LightGBM", lightgbm_forest),
]:
    cells = [f"{seconds(make, size, *flags):.1f} s" for size in SIZES]
    print(f"| {title} | {' | '.join(cells)} |", flush=True)
