"""Graphs of any size, in the shapes that have made a converter's time grow with its square."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from modelport.sources.tensorflow import messages

RNG = np.random.default_rng(0)


class Onnx:
    """A graph whose inputs and outputs are float32 matrices of `width` columns."""

    def __init__(self, width=4):
        self.width, self.nodes, self.weights = width, [], []

    def weight(self, *shape, name=None):
        return self.constant(RNG.random(shape, np.float32), name)

    def constant(self, array, name=None):
        name = name or f"w{len(self.weights)}"
        self.weights.append(numpy_helper.from_array(np.asarray(array), name))
        return name

    def add(self, op_type, *inputs, name=None, **attrs):
        y = f"y{len(self.nodes)}"
        self.nodes.append(helper.make_node(op_type, inputs, [y], name, **attrs))
        return y

    def ports(self, names, shape):
        return [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name in names]

    def file(self, *outputs, inputs=("x",)):
        ends = self.ports(inputs, ["N", self.width]), self.ports(outputs, None)
        graph = helper.make_graph(self.nodes, "graph", *ends, self.weights)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])
        return model.SerializeToString()


class TensorFlow:
    def __init__(self):
        self.graph = messages.GraphDef()

    def add(self, name, op, *inputs):
        attrs = self.graph.node.add(name=name, op=op, input=inputs).attr
        attrs["T" if inputs else "dtype"].type = 1
        return attrs

    def image(self, name):
        shape = self.add(name, "Placeholder")["shape"].shape
        for size in (-1, 8, 8, 2):
            shape.dim.add(size=size)
        return name

    def convolution(self, name, x):
        kernel = self.add(f"{name}/kernel", "Const")["value"].tensor
        kernel.dtype, kernel.tensor_content = 1, RNG.random(36, np.float32).tobytes()
        for size in (3, 3, 2, 2):
            kernel.tensor_shape.dim.add(size=size)
        attrs = self.add(f"{name}/Conv2D", "Conv2D", x, f"{name}/kernel")
        attrs["strides"].list.i[:], attrs["padding"].s = [1] * 4, b"SAME"
        return f"{name}/Conv2D"

    def file(self):
        return self.graph.SerializeToString()


def residual_blocks(size):
    g, x = Onnx(), "x"
    for _ in range(size // 4):
        y = g.add("Add", g.add("MatMul", x, g.weight(4, 4)), g.weight(4))
        x = g.add("Add", g.add("Tanh", y), x)
    return g.file(x)


def residual_convolutions(size):
    """All are one region for the layout pass."""
    g = TensorFlow()
    x = g.image("x")
    for i in range(size // 4):
        g.add(f"relu{i}", "Relu", g.convolution(f"conv{i}", x))
        g.add(f"y{i}", "AddV2", f"relu{i}", x)
        x = f"y{i}"
    return g.file()


def boosted_trees(size):
    head = "tree\nversion=v4\nnum_class=1\nnum_tree_per_iteration=1\nlabel_index=0\n"
    head += "max_feature_idx=2\nobjective=regression\nfeature_names=a b c\n"
    head += "feature_infos=[0:1] [0:1] [0:1]\n"
    trees = [
        f"Tree={i}\nnum_leaves=4\nnum_cat=0\nsplit_feature=0 1 2\nthreshold={a} {b} {c}\n"
        f"decision_type=2 2 2\nleft_child=1 -1 -3\nright_child=2 -2 -4\nleaf_value={c} {b} {a} 1\n"
        for i, (a, b, c) in enumerate(RNG.random((size, 3)))
    ]
    return "\n".join([head, *trees, "end of trees\n"]).encode()


def weights_computed_from_each_other(size):
    g, x = Onnx(64), "x"
    weight = g.weight(64, 64)
    for _ in range(size // 2):
        x = g.add("MatMul", x, weight := g.add("Sin", weight))
    return g.file(x)


def such_weights_read_backwards(size):
    g, x = Onnx(64), "x"
    weights = [g.weight(64, 64)]
    for _ in range(size // 2):
        weights.append(g.add("Sin", weights[-1]))
    for weight in reversed(weights):
        x = g.add("MatMul", x, weight)
    return g.file(x)


def scales_behind_one_layer(size):
    g = Onnx(64)
    x = g.add("Gemm", "x", g.weight(64, 64), g.weight(64))
    for _ in range(size):
        x = g.add("Mul", x, g.weight(64))
    return g.file(x)


def nodes_of_one_name(size):
    g, x = Onnx(), "x"
    for _ in range(size):
        x = g.add("Tanh", x, name="act")
    return g.file(x)


def many_outputs(size):
    g = Onnx()
    products = [g.add("MatMul", "x", g.weight(4, 4)) for _ in range(size // 2)]
    return g.file(*(g.add("Add", y, g.weight(4)) for y in products))


def many_inputs(size):
    g, inputs = Onnx(), [f"x{i}" for i in range(size // 4)]
    shapes = [g.add("Shape", g.add("Tanh", x)) for x in inputs]
    parts = [g.add("Expand", g.weight(4), shape) for shape in shapes]
    return g.file(g.add("Concat", *parts, axis=1), inputs=inputs)


def one_wide_node(size):
    g = Onnx()
    parts = [g.add("Identity", g.add("Mul", "x", g.weight(4))) for _ in range(size // 2)]
    return g.file(g.add("Concat", *parts, axis=1))


def one_weight_for_all(size):
    g, x = Onnx(), "x"
    kernel, scale = g.weight(4, 4), g.weight(4)
    for _ in range(size // 4):
        y = g.add("Add", g.add("MatMul", x, g.add("Transpose", kernel)), scale)
        x = g.add("Mul", y, scale)
    return g.file(x)


def one_image_for_all(size):
    g = TensorFlow()
    g.add("stem", "Relu", g.convolution("first", g.image("x")))
    for i in range(size // 4):
        g.add(f"sum{i}", "AddV2", g.convolution(f"head{i}", "stem"), "stem")
        g.add(f"y{i}", "Relu", f"sum{i}")
    return g.file()


def a_wide_node_between_transposes(size):
    g = Onnx()
    turned = g.add("Transpose", "x", perm=[1, 0])
    parts = [g.add("Mul", turned, g.weight(4, 1)) for _ in range(size)]
    return g.file(g.add("Transpose", g.add("Concat", *parts, axis=0), perm=[1, 0]))


def an_input_for_each_output(size):
    g = TensorFlow()
    for i in range(size // 2):
        g.add(f"y{i}", "Relu", g.image(f"x{i}"))
    return g.file()


def branches(size):
    g, x = Onnx(), "x"
    test = g.add("Greater", g.add("ReduceSum", x, keepdims=0), g.weight())
    for i in range(size // 3):
        bodies = {
            f"{side}_branch": helper.make_graph(
                [helper.make_node(op_type, [x], [f"{side}{i}"])],
                side,
                [],
                g.ports([f"{side}{i}"], None),
            )
            for side, op_type in (("then", "Tanh"), ("else", "Relu"))
        }
        x = g.add("If", test, **bodies)
    return g.file(x)


def sibling_modules(size):
    g, x = Onnx(), "x"
    for i in range(size // 5):
        y = x
        for scope in (f"net/block_{i}/up", f"net/block_{i}/down"):
            weights = g.weight(4, 4, name=f"{scope}/kernel"), g.weight(4, name=f"{scope}/bias")
            y = g.add(
                "Tanh", g.add("Gemm", y, *weights, name=f"{scope}/Gemm"), name=f"{scope}/Tanh"
            )
        x = g.add("Add", x, y, name=f"net/block_{i}/Add")
    return g.file(x)


def siblings_that_all_differ(size):
    g, x = Onnx(), "x"
    for i in range(size // 3):
        for scope in (f"net/block_{i}/up", f"net/block_{i}/down"):
            weights = g.weight(4, 4, name=f"{scope}/kernel"), g.weight(4, name=f"{scope}/bias")
            x = g.add("Gemm", x, *weights, name=f"{scope}/Gemm")
        x = g.add("LeakyRelu", x, name=f"net/block_{i}/LeakyRelu", alpha=1 / (i + 2))
    return g.file(x)


AWKWARD = [
    weights_computed_from_each_other,
    such_weights_read_backwards,
    scales_behind_one_layer,
    nodes_of_one_name,
    many_outputs,
    many_inputs,
    one_wide_node,
    one_weight_for_all,
    one_image_for_all,
    a_wide_node_between_transposes,
    an_input_for_each_output,
    branches,
    sibling_modules,
    siblings_that_all_differ,
]
