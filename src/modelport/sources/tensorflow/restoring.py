"""Finds which checkpoint key belongs to which variable or table, by following the saver."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

from modelport.core.errors import ModelportError, quoted
from modelport.ir import Array
from modelport.ir.tensors import to_array
from modelport.sources.tensorflow.checkpoint import Checkpoint
from modelport.sources.tensorflow.functions import Function, Operation, Ref
from modelport.sources.tensorflow.planning import CALLS, MAX_DEPTH
from modelport.sources.tensorflow.program import Bundle, resource_name
from modelport.sources.tensorflow.values import array_of

_ASSIGNMENTS = ("Assign", "AssignVariableOp", "LookupTableImportV2")


def link_checkpoint(program: Bundle, checkpoint: Checkpoint, saver: str) -> dict[str, str]:
    """Give the program each value that the operation `saver` restores. Returns their keys."""
    linker = _Linker(program, checkpoint, saver)
    linker.follow(program.graph, [], 0)
    return linker.keys


def frozen_variables(objects: Sequence[Any], keys: dict[str, str]) -> set[str]:
    """Those that the saved objects call untrainable. Their own names need not be unique.

    A key spells the path of attributes that leads to its variable.
    """
    children = [
        {c.local_name.replace(".", "..").replace("/", ".S"): c.node_id for c in node.children}
        for node in objects
    ]

    def is_frozen(key: str) -> bool:
        place = 0
        for attribute in key.partition("/.ATTRIBUTES/")[0].split("/"):
            place = children[place].get(attribute, -1)
            if not 0 <= place < len(objects):
                return False
        return objects[place].HasField("variable") and not objects[place].variable.trainable

    return {name for name, key in keys.items() if objects and is_frozen(key)}


class _Linker:
    def __init__(self, program: Bundle, checkpoint: Checkpoint, saver: str) -> None:
        self._program, self._checkpoint, self._saver = program, checkpoint, saver
        self._lists: dict[Operation, list[Array]] = {}
        self._seen: set[Function] = set()
        self.keys: dict[str, str] = {}

    def follow(self, function: Function, arguments: list[Operation | None], depth: int) -> None:
        def origin(ref: Ref) -> Operation | None:
            index = function.param_index.get(function.source(ref))
            return (
                function.producer(ref)
                if index is None
                else (arguments + [None] * index + [None])[index]
            )

        for operation in function.operations.values():
            if (
                operation.op in CALLS
                and 0 <= depth < MAX_DEPTH
                and (depth or operation.name == self._saver)
            ):
                callee = self._program.library.function(str(operation.attrs.get("f")))
                if callee not in self._seen:
                    self._seen.add(callee)
                    self.follow(callee, [origin(ref) for ref in operation.inputs], depth + 1)
            elif operation.op in _ASSIGNMENTS and len(operation.inputs) > 1:
                keys = [self._key(function, ref) for ref in operation.inputs[1:]]
                if (target := origin(operation.inputs[0])) and all(keys):
                    self._link(resource_name(target), keys)

    def _key(self, function: Function, ref: Ref) -> tuple[str, str] | None:
        restore, port = function.producer(ref), function.source(ref)[1]
        if restore is None or restore.op != "RestoreV2":
            return None
        if restore not in self._lists:
            constants = [function.producer(ref) for ref in restore.inputs[1:3]]
            tensors = [c.raw["value"].tensor for c in constants if c and c.op == "Const"]
            self._lists[restore] = [array_of(tensor).ravel() for tensor in tensors]
        lists = self._lists[restore]
        if len(lists) != 2 or any(port >= len(texts) or texts.dtype != object for texts in lists):
            raise ModelportError(f"the graph is damaged: {quoted(restore.name)} names no keys")
        return lists[0][port], lists[1][port]

    def _link(self, name: str, keys: list[Any]) -> None:
        loaders = [partial(self._checkpoint.tensor, *key) for key in keys]
        if len(loaders) == 1:
            self._program.variables.setdefault(name, loaders[0])
            self.keys.setdefault(name, keys[0][0])
        else:
            self._program.tables[name] = lambda *_: (to_array(loaders[0]()), to_array(loaders[1]()))
