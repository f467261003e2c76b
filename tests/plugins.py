"""Keeps what one test registers from reaching the next."""

from contextlib import ExitStack, contextmanager
from unittest import mock

from modelport.api import plugins
from modelport.catalog import entries
from modelport.ir.registry import registry


@contextmanager
def without_plugins():
    """What is registered before the block is hidden, and what is registered in it is forgotten."""
    with ExitStack() as stack:
        for name in plugins.registries():
            stack.enter_context(mock.patch.object(registry(name), "_added", {}))
        stack.enter_context(mock.patch.object(plugins, "_passes", []))
        stack.enter_context(mock.patch.dict(entries.sources()))
        stack.enter_context(mock.patch.dict(entries.targets()))
        yield
