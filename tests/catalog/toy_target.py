"""A target in one file: a list of calls of NumPy's functions, as JSON."""

import json
from dataclasses import dataclass

import numpy as np

from modelport.catalog import entries
from modelport.catalog.records import Target
from modelport.catalog.running import Runner
from modelport.core.options import TargetOptions, option
from modelport.passes.pipeline import optimize_for_inference

FUNCTIONS = {"Abs": np.abs, "Add": np.add, "Log1p": np.log1p, "Mul": np.multiply}


@dataclass(frozen=True)
class CallsOptions(TargetOptions):
    indent: int | None = option("The indentation of the JSON.", "N", from_text=int)


def lower(program, options, is_native):
    lowered = program.copy()
    optimize_for_inference(lowered, is_native)
    return lowered


def write(program, path, options):
    graph = program.graph
    constants = {name: x.const_value.numpy().tolist() for name, x in graph.initializers.items()}
    calls = [[n.outputs[0].name, n.op_type, *(x.name for x in n.inputs)] for n in graph]
    path.write_text(json.dumps({"constants": constants, "calls": calls}, indent=options.indent))
    return program


def load(job):
    listing = json.loads(job.source.read_text())

    def run(feed):
        values = listing["constants"] | feed
        for result, function, *arguments in listing["calls"]:
            values[result] = FUNCTIONS[function](*map(values.get, arguments))
        return {name: values[name] for name in job.outputs}

    return Runner("NumPy", run)


def is_result(path):
    return path.suffix == ".calls"


entries.add(
    Target("calls", "Calls", ".calls", is_result, lower, write, load, CallsOptions, ["Log1p"])
)
