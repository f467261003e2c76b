"""Variables and hash tables, and the subgraph that fills them before the first run."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from modelport.core.errors import Refusal, quoted
from modelport.ir import INT64, Array, Builder, Val
from modelport.ops.lookup import lookup
from modelport.sources.tflite.interpreter import Site, op
from modelport.sources.tflite.program import FlatModel, Operator


@dataclass(frozen=True)
class Variable:
    name: str


@dataclass(frozen=True)
class Table:
    number: int


def _name(container: str = "", shared_name: str = "") -> str:
    return f"{container}/{shared_name}" if container else shared_name or "variable"


def written_variables(program: FlatModel, operators: Sequence[Operator]) -> list[str]:
    """The variables that a run may change: all of them, if a handle cannot be followed."""
    reached = program.reached_from(operators)
    names = {
        handle: _name(o.attrs.get("container", ""), o.attrs.get("shared_name", ""))
        for o in reached
        if o.name == "VAR_HANDLE"
        for handle in o.outputs
    }
    written = [handle for o in reached if o.name == "ASSIGN_VARIABLE" for handle in o.inputs[:1]]
    is_clear = all(handle in names for handle in written)
    return sorted({name for handle, name in names.items() if handle in written or not is_clear})


@op("CALL_ONCE")
def call_once(b: Builder, *, node: Site, init_subgraph: int) -> list[Val]:
    session = node.session
    if init_subgraph in session.initialized:
        return []
    session.initialized.add(init_subgraph)
    session.call(init_subgraph, [])
    for name in session.states:
        start = session.variables.get(name)
        if start is None or start.is_poisoned or name in session.cell_states.values():
            continue
        session.variables[name] = b.input(name, start.dtype, start.shape)
        first = "zeros"
        if not start.is_const or start.require_const("").any():
            session.starts[f"{name}_initial"] = start
            first = f"the output {quoted(f'{name}_initial')}"
        later = quoted(f"{name}_out")
        b.note(f"The variable {quoted(name)} is an input: {first} at first, then {later}.")
    return []


@op("VAR_HANDLE")
def variable_handle(b: Builder, *, container: str = "", shared_name: str = "") -> Variable:
    return Variable(_name(container, shared_name))


@op("READ_VARIABLE")
def read_variable(b: Builder, handle: Variable, *, node: Site) -> Val:
    if handle.name not in node.session.variables:
        raise Refusal(f"it reads the variable {quoted(handle.name)} before anything sets it")
    return node.session.variables[handle.name]


@op("ASSIGN_VARIABLE")
def assign_variable(b: Builder, handle: Variable, value: Val, *, node: Site) -> list[Val]:
    node.session.variables[handle.name] = value
    return []


@op("HASHTABLE")
def hashtable(b: Builder, *, table_id: int = 0) -> Table:
    return Table(table_id)


@op("HASHTABLE_IMPORT")
def hashtable_import(b: Builder, table: Table, keys: Val, values: Val, *, node: Site) -> list[Val]:
    """Only the first import counts, and of two equal keys the first."""
    content = keys.require_const("its keys").ravel(), values.require_const("its values").ravel()
    node.session.tables.setdefault(table.number, (content[0][::-1], content[1][::-1]))
    return []


def _content(table: Table, node: Site) -> tuple[Array, Array]:
    if table.number not in node.session.tables:
        raise Refusal("nothing fills its table")
    return node.session.tables[table.number]


@op("HASHTABLE_FIND")
def hashtable_find(b: Builder, table: Table, keys: Val, default: Val, *, node: Site) -> Val:
    return lookup(b, keys, *_content(table, node), b.reshape(default, -1)[0])


@op("HASHTABLE_SIZE")
def hashtable_size(b: Builder, table: Any, *, node: Site) -> Val:
    return b.const([len(set(_content(table, node)[0].tolist()))], INT64)
