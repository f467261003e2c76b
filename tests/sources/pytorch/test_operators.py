"""Each operator against real PyTorch. The cases of one file of operators are exported together."""

import ast
import functools
import operator
import warnings

import pytest
import torch
from torch.utils._pytree import tree_leaves

import modelport
from modelport.sources.pytorch import ops
from modelport.sources.pytorch.ops.common import OPERATORS
from tests.sources.pytorch.cases import arithmetic, layers, tensors
from tests.sources.pytorch.cases.inputs import NAMES, inputs
from tests.sources.pytorch.harness import arrays, copies, export
from tests.support import assert_same, run, session_of

TABLES = vars(arithmetic) | vars(tensors) | vars(layers)
# A graph may hold these, but today's PyTorch works them out while it exports.
FOLDED = {
    "aten::sym_numel": torch.ops.aten.sym_numel.default,
    "aten::sym_storage_offset": torch.ops.aten.sym_storage_offset.default,
    "aten::sym_is_contiguous": torch.ops.aten.sym_is_contiguous.default,
    "aten::_local_scalar_dense": torch.ops.aten._local_scalar_dense.default,
    "python::sym_not": torch.sym_not,
    "python::sym_int": torch.sym_int,
}
SAMPLE, OTHER = inputs(3, 5, 9, 12), inputs(6, 7, 14, 11)


def function_of(cases):
    """One function for all the cases, and the names of the inputs that they use."""
    used = {n.id for case in cases for n in ast.walk(ast.parse(case)) if isinstance(n, ast.Name)}
    names = [name for name in SAMPLE if name in used] or ["x"]
    code = [compile(case, case, "eval") for case in cases]

    def function(*tensors):
        scope = NAMES | dict(zip(names, tensors, strict=True))
        with warnings.catch_warnings(action="ignore"):
            return [tree_leaves(eval(case, scope)) for case in code]

    return function, names


def exported(cases):
    function, names = function_of(cases)
    sample, other = ([given[name] for name in names] for given in (SAMPLE, OTHER))
    function(*copies(sample))  # makes the weights, which must not be born during the export
    return export(function, sample, other)


def disagreements(cases, run_converted):
    function, names = function_of(cases)
    found = {}
    for given in (SAMPLE, OTHER):
        tensors = [given[name] for name in names]
        results = iter(run_converted(*arrays(tensors)))
        for case, want in zip(cases, map(arrays, function(*copies(tensors))), strict=True):
            try:
                assert_same([next(results) for _ in want], want)
            except AssertionError as error:
                found[case] = " ".join(str(error).split())[:300]
    return "\n".join(f"{case}: {error}" for case, error in found.items())


def in_onnx_runtime(model):
    return functools.partial(run, session_of(model))


@pytest.mark.parametrize("group", ops.__all__)
def test_each_operator_has_a_case_that_agrees(group):
    model = modelport.convert(exported(TABLES[group]))
    assert not (found := disagreements(TABLES[group], in_onnx_runtime(model))), found
    seen = {name for _, name in model._program.source_operators} | set(FOLDED)
    home = f"{ops.__name__}.{group}"
    own = [name for name in OPERATORS.names() if OPERATORS.find(name).function.__module__ == home]
    assert [name for name in own if name not in seen] == []


@pytest.mark.parametrize("name", FOLDED)
def test_operators_that_export_works_out(name):
    program = exported(["x.transpose(0, 1)[..., 1:], count + 0, -count.item()"])
    last = {node.target: node for node in program.graph.nodes}
    x, count = OTHER["x"], OTHER["count"]
    operand, given = last[torch.ops.aten.slice.Tensor], x.transpose(0, 1)[..., 1:]
    if name == "aten::_local_scalar_dense":
        operand, given = last[torch.ops.aten.add.Tensor], count
    elif name.startswith("python"):
        operand, given = last[operator.neg].args[0], count.item()
    last[operator.neg].target, last[operator.neg].args = FOLDED[name], (operand,)
    want = FOLDED[name](bool(given) if name == "python::sym_not" else given)
    assert run(modelport.convert(program), *arrays([x, count]))[2] == want


def test_every_operator_of_core_aten_is_there():
    names = [name for name in torch._C._dispatch_get_all_op_names() if name.startswith("aten::")]
    missing = []
    for name in names:
        base, _, overload = name.removeprefix("aten::").partition(".")
        kernel = getattr(getattr(torch.ops.aten, base, None), overload or "default", None)
        forms = (name, f"aten::{base}", f"aten::{base.removesuffix('_')}")
        if kernel and torch.Tag.core in kernel.tags and not any(map(OPERATORS.find, forms)):
            missing.append(name)
    assert missing == []


@pytest.mark.slow
@pytest.mark.parametrize("group", ["convolution", "indexing", "normalization", "pooling"])
def test_cases_agree_after_pytorch_has_lowered_them_to_core_aten(group):
    with warnings.catch_warnings(action="ignore"):
        model = modelport.convert(exported(TABLES[group]).run_decompositions())
    assert not (found := disagreements(TABLES[group], in_onnx_runtime(model))), found
