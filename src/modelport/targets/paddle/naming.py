"""Identifiers for the generated code. Whatever a model's names hold, these are plain ASCII."""

from __future__ import annotations

import builtins
import keyword
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

MAX_LENGTH = 32

PYTHON = frozenset({*keyword.kwlist, *dir(builtins), "l"})
MODULE = frozenset("self paddle nn np math itertools load input_spec".split())  # noqa: SIM905
# What `paddle.nn.Layer` defines, and a sublayer or a weight would hide.
LAYER = frozenset(
    """add_module add_parameter add_sublayer apply astype backward bfloat16 buffers children
    clear_gradients cpu create_parameter create_tensor create_variable cuda double eval extra_repr
    float float16 forward full full_name get_buffer get_extra_state get_parameter get_sublayer
    get_submodule half load_dict load_state_dict modules named_buffers named_children
    named_modules named_parameters named_sublayers parameters register_buffer
    register_forward_hook register_forward_post_hook register_forward_pre_hook register_module
    register_parameter register_state_dict_hook requires_grad_ set_dict set_state_dict
    set_sublayer set_submodule sharded_state_dict state_dict sublayers to to_static_state_dict
    train training type xpu zero_grad""".split()  # noqa: SIM905
)

_NOISE = re.compile(r"(Stateful)?PartitionedCall(_\d+)?/|^onnx::|_output_0$|:0$")
_ROLE = re.compile(r"[./_](weights?|(depthwise_)?kernel|gamma|scale|embeddings|[wW](_0)?)(:0)?$")


def identifier(name: str, kind: str) -> str:
    """`name` in snake case. `kind` says what it is, where the name does not begin with a letter."""
    text = _NOISE.sub("", name[-400:])
    text = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    parts = [part for part in map(_snake, text.split("/")) if part]
    while len(parts) > 1 and len("_".join(parts)) > MAX_LENGTH:
        del parts[0]  # the outer scopes say the least
    result = "_".join(parts)
    if len(result) > MAX_LENGTH:
        result = result[-MAX_LENGTH:].split("_", 1)[-1]
    return result if result[:1].isalpha() else f"{_snake(kind) or 'x'}_{result}".rstrip("_")


def _snake(text: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", "_", text)
    return "_".join(re.findall(r"[a-z0-9]+", spaced.lower()))


def owner_of(weight: str) -> str | None:
    """The layer that a weight's name speaks of: `fc1` for `fc1.weight`."""
    return weight[: role.start()] if (role := _ROLE.search(weight)) else None


def common_scopes(names: Sequence[str]) -> set[str]:
    """The outer scopes that most names lie in, and which therefore tell none of them apart."""
    counts = Counter(scope for name in names for scope in set(name.split("/")[:-2]))
    return {scope for scope, count in counts.items() if count > len(names) / 2}


class Namespace:
    """Gives out each identifier once."""

    def __init__(self, reserved: Iterable[str], common: set[str]) -> None:
        self._counts, self._common = dict.fromkeys(reserved, 0), common

    def fresh(self, name: str, kind: str = "x") -> str:
        *scopes, last = name.split("/")
        telling = [scope for scope in scopes if scope not in self._common]
        result = base = identifier("/".join([*telling, last]), kind)
        while result in self._counts:
            self._counts[base] += 1
            result = f"{base}_{self._counts[base]}"
        self._counts[result] = 0
        return result
