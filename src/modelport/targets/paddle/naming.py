"""Identifiers for the generated code. Whatever a model's names hold, these are plain ASCII."""

from __future__ import annotations

import builtins
import keyword
import re
import unicodedata
from collections.abc import Iterable

MAX_LENGTH = 32

PYTHON = frozenset({*keyword.kwlist, *dir(builtins), "l"})
MODULE = frozenset("self paddle nn np math itertools layer load input_spec".split())  # noqa: SIM905
# What `nn.Layer` and `nn.LayerList` define, and a sublayer or a weight would hide.
LAYER = frozenset(
    """add_module add_parameter add_sublayer apply astype backward bfloat16 buffers children
    clear_gradients cpu create_parameter create_tensor create_variable cuda double eval extra_repr
    float float16 forward full full_name get_buffer get_extra_state get_parameter get_sublayer
    get_submodule half load_dict load_state_dict modules named_buffers named_children
    named_modules named_parameters named_sublayers parameters register_buffer
    register_forward_hook register_forward_post_hook register_forward_pre_hook register_module
    register_parameter register_state_dict_hook requires_grad_ set_dict set_state_dict
    set_sublayer set_submodule sharded_state_dict state_dict sublayers to to_static_state_dict
    train training type xpu zero_grad append extend insert""".split()  # noqa: SIM905
)

_NOISE = re.compile(r"(Stateful)?PartitionedCall(_\d+)?/|^onnx::|_output_0$|:0$")
_MADE_UP = re.compile(r"(val|const)?(_\d+)*|(node_|onnx::).*|.*_output_\d+")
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


def is_made_up(name: str) -> bool:
    """Whether an exporter gave this name, which then says nothing."""
    return _MADE_UP.fullmatch(name) is not None


def is_attribute(name: str) -> bool:
    """Whether a layer can hold a part under exactly this name."""
    is_free = name not in LAYER and not keyword.iskeyword(name)
    return is_free and re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name) is not None


def class_name(name: str) -> str:
    words = re.findall(r"[A-Za-z0-9]+", name[-2 * MAX_LENGTH :])
    text = "".join(word[0].upper() + word[1:] for word in words)
    return text if text[:1].isalpha() else f"Block{text}"


class Namespace:
    """Gives out each identifier once."""

    def __init__(self, reserved: Iterable[str]) -> None:
        self._counts = dict.fromkeys(reserved, 0)

    def fresh(self, name: str, kind: str = "x") -> str:
        result = base = identifier(name, kind)
        while result in self._counts:
            self._counts[base] += 1
            result = f"{base}_{self._counts[base]}"
        self._counts[result] = 0
        return result
