"""Small faults of the kinds that converters make, put into a sound ONNX model one at a time."""

import copy

import numpy as np
import onnx
from onnx import helper, numpy_helper

OPPOSITES = {
    "Add": "Sub",
    "Sub": "Add",
    "Max": "Min",
    "Min": "Max",
    "Relu": "Abs",
    "Tanh": "Softsign",
    "Less": "Greater",
    "Greater": "Less",
    "LessOrEqual": "Greater",
    "GreaterOrEqual": "Less",
    "ArgMax": "ArgMin",
    "Sigmoid": "HardSigmoid",
    "Softmax": "Hardmax",
}


def graphs_of(model):
    graphs = [model.graph]
    for graph in graphs:
        graphs += [a.g for node in graph.node for a in node.attribute if a.HasField("g")]
    return graphs


def nodes_of(model, *op_types):
    return [node for graph in graphs_of(model) for node in graph.node if node.op_type in op_types]


def attributes_of(model, *names):
    return [a for g in graphs_of(model) for n in g.node for a in n.attribute if a.name in names]


def tensors_of(model):
    stored = [tensor for graph in graphs_of(model) for tensor in graph.initializer]
    return stored + [a.t for a in attributes_of(model, "leaf_weights", "nodes_splits")]


def change(tensor, how):
    array = numpy_helper.to_array(tensor)
    tensor.CopyFrom(numpy_helper.from_array(np.asarray(how(array), array.dtype), tensor.name))


def pick(rng, choices):
    return choices[rng.integers(len(choices))] if choices else None


def weight_scaled(model, rng):
    floats = (onnx.TensorProto.FLOAT, onnx.TensorProto.FLOAT16, onnx.TensorProto.DOUBLE)
    if tensor := pick(rng, [t for t in tensors_of(model) if t.data_type in floats]):
        factor = rng.choice([-1, 0, 0.5, 0.9, 1.01, 1.2, 2])
        with np.errstate(all="ignore"):
            change(tensor, lambda array: array * factor)


def weights_shifted(model, rng):
    if tensor := pick(rng, [t for t in tensors_of(model) if np.prod(t.dims) > 8]):
        change(tensor, lambda array: np.roll(array, 1, rng.integers(array.ndim)))


def pad_moved(model, rng):
    if pads := pick(rng, [a for a in attributes_of(model, "pads") if any(a.ints)]):
        axis = rng.integers(half := len(pads.ints) // 2)
        step = 1 if pads.ints[axis] else -1
        pads.ints[axis] -= step
        pads.ints[axis + half] += step


def classes_swapped(model, rng):
    y = model.graph.output[-1]
    dims = y.type.tensor_type.shape.dim
    if len(dims) > 1 and dims[-1].dim_value > 1:
        order = np.arange(dims[-1].dim_value)
        pair = rng.choice(order, 2, replace=False)
        order[pair] = pair[::-1]
        for node in model.graph.node:
            for names in (node.input, node.output):
                names[:] = ["unswapped" if name == y.name else name for name in names]
        model.graph.initializer.append(numpy_helper.from_array(order, "order"))
        model.graph.node.append(
            helper.make_node("Gather", ["unswapped", "order"], [y.name], axis=-1)
        )


def branch_flipped(model, rng):
    node = pick(rng, nodes_of(model, "If", "Where", "TreeEnsemble"))
    if node is None:
        return
    named = {a.name: a for a in node.attribute}
    if node.op_type == "If":
        named["then_branch"].name, named["else_branch"].name = "else_branch", "then_branch"
    elif node.op_type == "Where":
        node.input[1], node.input[2] = node.input[2], node.input[1]
    else:
        i = rng.integers(len(named["nodes_truenodeids"].ints))
        for part in ("nodeids", "leafs"):
            yes, no = named[f"nodes_true{part}"].ints, named[f"nodes_false{part}"].ints
            yes[i], no[i] = no[i], yes[i]


def operator_replaced(model, rng):
    if node := pick(rng, nodes_of(model, *OPPOSITES)):
        node.op_type = OPPOSITES[node.op_type]


KINDS = (weight_scaled, pad_moved, classes_swapped, branch_flipped)
KINDS += (weights_shifted, operator_replaced)


def mutants(model, rounds, seed):
    """Up to `rounds` different mutants of each kind, each with the name of its kind."""
    rng, seen = np.random.default_rng(seed), {model.SerializeToString()}
    for mutate in KINDS * rounds:
        mutate(mutant := copy.deepcopy(model), rng)
        if (content := mutant.SerializeToString()) not in seen:
            seen.add(content)
            yield mutate.__name__, mutant
