"""Exchanges between devices, which `shard_map` leaves in a function for only one."""

from __future__ import annotations

from typing import Any

import numpy as np

from modelport.core.errors import Refusal
from modelport.ir import Builder, Val
from modelport.sources.jax.interpreter import Site, moving, op, taking_anything

_WIRING = ["channel_handle", "use_global_device_ids"]
_AXES = ["all_gather_dim", "concat_dimension", "scatter_dimension", "split_dimension"]


def _require_one_device(devices: Any) -> None:
    if not isinstance(devices, np.ndarray) or devices.any():
        raise Refusal("it exchanges values with other devices")


@op("partition_id", "replica_id")
def device(b: Builder, *, site: Site) -> Val:
    return b.const(0, site.dtype())


@taking_anything(
    "all_gather",
    "all_reduce",
    "all_to_all",
    "collective_broadcast",
    "reduce_scatter",
    harmless=[*_WIRING, *_AXES, "split_count"],
)
def with_itself(b: Builder, *inputs: Any, site: Site, replica_groups: Any) -> list[Any]:
    _require_one_device(replica_groups)
    pairs = zip(site.operation.operands, site.operation.results, strict=True)
    if any(x.element != y.element for x, y in pairs):
        raise Refusal("it also changes the type")
    return list(inputs)


@moving("collective_permute", harmless=_WIRING)
def permute(b: Builder, x: Val, *, source_target_pairs: Any) -> Val:
    """A device that is sent nothing gets zeros."""
    _require_one_device(source_target_pairs)
    return x if source_target_pairs.size else b.full(b.shape(x), 0, x.dtype)
