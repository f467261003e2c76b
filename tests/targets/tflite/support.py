"""Converts to TFLite, and runs the result in LiteRT as an app would."""

import itertools
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

import modelport

NAMES = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}
_numbers = itertools.count()


@dataclass
class Ported:
    path: Path
    summary: modelport.Summary

    @cached_property
    def interpreter(self):
        return Interpreter(str(self.path), num_threads=1)

    def predict(self, *arrays, xnnpack=True):
        """The outputs as a list. With XNNPACK, all runs share one interpreter."""
        plain = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
        own = None if xnnpack else Interpreter(str(self.path), experimental_op_resolver_type=plain)
        pairs = zip(self.summary.inputs, arrays, strict=True)
        feed = {port.name: np.asarray(x, order="C") for port, x in pairs}
        results = (own or self.interpreter).get_signature_runner()(**feed)
        return [results[port.name] for port in self.summary.outputs]

    @cached_property
    def file(self):
        """As LiteRT's own classes read it."""
        return schema.ModelT.InitFromPackedBuf(self.path.read_bytes())

    @property
    def operators(self):
        codes = self.file.operatorCodes
        steps = (step for graph in self.file.subgraphs for step in graph.operators or ())
        return Counter(NAMES[codes[step.opcodeIndex].builtinCode] for step in steps)

    @property
    def versions(self):
        return {(NAMES[code.builtinCode], code.version) for code in self.file.operatorCodes}

    @property
    def left_by_xnnpack(self):
        """The operators whose results no delegated part gives or holds."""
        self.interpreter.allocate_tensors()
        steps = self.interpreter._get_ops_details()
        parts = [step for step in steps if step["op_name"] == "DELEGATE"]
        own = steps[: len(steps) - len(parts)]
        makers = {y: step for step in own for y in step["outputs"]}
        taken = set()
        for part in parts:
            pending = list(part["outputs"])
            while pending:
                if (y := pending.pop()) in makers and y not in part["inputs"]:
                    pending += [] if makers[y]["index"] in taken else list(makers[y]["inputs"])
                    taken.add(makers[y]["index"])
        left = (step for step in own if step["index"] not in taken)
        return [step["op_name"] for step in left if step["op_name"] != "DEQUANTIZE"]


def ported(source, folder, **options):
    path = folder / f"model_{next(_numbers)}.tflite"
    return Ported(path, modelport.convert(source, to="tflite", **options).save(path))
