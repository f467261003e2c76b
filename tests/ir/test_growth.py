"""Work grows in proportion to the graph. It is counted in calls, which no other load changes."""

import cProfile
import pstats

import numpy as np
import onnx
import pytest

import modelport
from benchmarks import graphs
from modelport.ir import FLOAT, tensors

# A small term that grows with the square would drown in the sum, so each function is judged alone.
SMALL, LARGE = 60, 240


def calls_by_function(content, folder, target):
    folder.mkdir()
    (folder / "source").write_bytes(content)
    with cProfile.Profile() as profile:
        modelport.convert(folder / "source").save(folder / "result", target)
    counts = pstats.Stats(profile).stats.items()
    return {place: calls for place, (_, calls, *_) in counts if "modelport" in place[0]}


@pytest.mark.parametrize("target", ["onnx", "paddle"])
@pytest.mark.parametrize("make", graphs.AWKWARD, ids=lambda make: make.__name__)
def test_no_function_is_called_ever_more_often_for_each_node(make, target, tmp_path):
    small, large = (calls_by_function(make(n), tmp_path / str(n), target) for n in (SMALL, LARGE))
    steep = {place: n for place, n in large.items() if n > 8 * max(small.get(place, 0), SMALL)}
    assert steep == {}


def test_nodes_of_one_name_are_numbered():
    source = onnx.ModelProto.FromString(graphs.nodes_of_one_name(300))
    names = [node.name for node in modelport.convert(source).to_onnx().graph.node]
    assert len(set(names)) == 300 and max(map(len, names)) == len("act_299")


def test_a_long_chain_of_large_constants_keeps_one_result_at_a_time():
    size, steps = tensors.MAX_KEPT + 1, 4 * tensors.LONG_CHAIN
    chain = [tensors.lazy(lambda: np.zeros(size), FLOAT, [size])]
    for _ in range(steps):
        chain.append(tensors.Deferred(lambda x: x + 1, [chain[-1]], FLOAT, [size]))
    assert [tensors.to_array(link)[0] for link in chain] == list(range(steps + 1))
    assert sum(link._kept is not None for link in chain) == 1
