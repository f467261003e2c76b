"""The text of `model.py`."""

from __future__ import annotations

import textwrap

from modelport.core.errors import ModelportError
from modelport.ir import Val
from modelport.tabular import metadata
from modelport.targets.paddle import FILE, WEIGHTS, helpers
from modelport.targets.paddle.spelling import Source, call, literal, outward
from modelport.targets.paddle.statements import INDENT, names_in, wrapped
from modelport.targets.paddle.structure.assembly import Assembly
from modelport.targets.paddle.translation import Listing, is_tensor

# In the order of import: what the code may name, and the line that provides it.
STANDARD_IMPORTS = {
    "itertools": "import itertools",
    "math": "import math",
    "Callable": "from collections.abc import Callable",
    "Path": "from pathlib import Path",
    "Any": "from typing import Any",
}
INSTALLED_IMPORTS = {
    "np": "import numpy as np",
    "paddle": "import paddle",
    "F": "import paddle.nn.functional as F",
    "nn": "from paddle import nn",
    "InputSpec": "from paddle.static import InputSpec",
}

LOAD = f'''\
def load(path=None):
    """The model in eval mode, with the weights beside this file or those at `path`."""
    path = path or Path(__file__).with_name("{WEIGHTS}")
    stored = paddle.load(str(path), return_numpy=True)
    model = Model()
    own = model.state_dict()
    faults = [f"{{key}} is missing" for key in own if key not in stored]
    for key, value in stored.items():
        if key not in own:
            faults.append(f"{{key}} is no weight of this model")
        elif list(value.shape) != (shape := list(own[key].shape)):
            faults.append(f"{{key}} has shape {{list(value.shape)}}, not {{shape}}")
    if faults:
        raise ValueError(f"{{path}} does not fit the model: {{'; '.join(faults)}}")
    model.set_state_dict(stored)
    model.eval()
    return model'''

EXPORT = '''\
def export(model, prefix):
    """Write PREFIX.json and PREFIX.pdiparams for Paddle Inference."""
    model.eval()
    save_for_inference(model, input_spec(), prefix)'''


def source(program: Listing, assembly: Assembly) -> str:
    defined = [textwrap.dedent(text).strip() for text in program.definitions]
    taken = {*STANDARD_IMPORTS, *INSTALLED_IMPORTS, "CLASSES", "INPUTS", "METADATA", "OUTPUTS"}
    own = [*assembly.classes(taken.union(*map(names_in, defined))), *defined]
    serving = _serving(program)
    parts = [*own, *helpers.needed_by("\n".join(own)), LOAD]
    parts += [*serving, *helpers.needed_by("\n".join(serving))]
    read = set(names_in("\n".join(parts)))
    imports = [
        "\n".join(line for name, line in group.items() if name in read)
        for group in (STANDARD_IMPORTS, INSTALLED_IMPORTS)
    ]
    ports = [
        "# The source's names for the arguments and the results of `forward`.",
        *wrapped(f"INPUTS = {literal([x.name for x in program.arguments.values()])}"),
        *wrapped(f"OUTPUTS = {literal(program.outputs)}"),
    ]
    if stated := metadata.of_inputs(x.value for x in program.arguments.values()):
        ports += ["# The columns or the unit of an input.", f"METADATA = {stated!a}"]
    if program.classes:
        ports += ["# The class of each column of the probabilities or scores."]
        ports += wrapped(f"CLASSES = {literal(program.classes)}")
    title = (
        '"""A PaddlePaddle model, converted by modelport. `load()` gives it with its weights."""'
    )
    text = "\n\n\n".join(["\n\n".join([title, *imports, "\n".join(ports)]), *parts]) + "\n"
    try:
        compile(text, FILE, "exec")
    except (SyntaxError, RecursionError, MemoryError) as error:
        raise ModelportError(f"the model's code is not valid Python: {error}") from error
    return text


def has_spec(x: Val) -> bool:
    return is_tensor(x) and x.shape is not None


def _serving(program: Listing) -> list[str]:
    if not all(map(has_spec, program.arguments.values())):
        return []
    specs = [
        call(
            "InputSpec",
            [dim if isinstance(dim, int) else None for dim in x.dims],
            literal(outward(x.dtype)),
            literal(name[:]),
        )
        for name, x in program.arguments.items()
    ]
    body = wrapped(f"return {literal([Source(spec) for spec in specs])}", INDENT)
    about = f'{INDENT}"""What `paddle.jit.save` needs to know of the inputs."""'
    return ["\n".join(["def input_spec():", about, *body]), EXPORT]
