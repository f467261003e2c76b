"""Writes the files that follow from the option records and the operator registries."""

import re
import textwrap
from pathlib import Path

from modelport.api import request
from modelport.api.plugins import operators, records, registries
from modelport.catalog.entries import sources, targets
from modelport.catalog.records import Target
from modelport.core.options import options_of

ROOT = Path(__file__).parents[1]
NOTICE = "docs/generate.py writes this file. To renew it, run `make docs`."
CODE_IN_HELP = re.compile(r"--[\w-]+( static)?|\w+\[\S+\]")

OPERATORS = """\
# Supported operators

This page lists the operators, layers and estimators that modelport converts. To check a model of
your own, run `modelport inspect` on it, which names everything that would be refused.
`modelport ops FORMAT` prints one of these lists, and a [plugin](../guides/plugins.md) adds to them.

The sections that begin with "To" list what a target can write, under the names that ONNX has for
those operations. Formats that are not built from named operators, such as XGBoost, have no list.
TensorFlow.js uses the lists of TensorFlow and Keras.
"""

OPTIONS = """\
# Options

Each option is a flag of `modelport convert` and a keyword of `modelport.convert`. The keyword has
`_` in place of `-`, so these two do the same:

```console
$ modelport convert examples/stripes --opset 17 --inputs-as-nchw image
examples/stripes (TensorFlow) -> stripes.onnx (ONNX, opset 17) in 0.5 s
...
```

```python
import modelport

modelport.convert("examples/stripes", opset=17, inputs_as_nchw="image").save("stripes.onnx")
```

An option whose value ends in `,...` takes several names. Separate them with commas, or repeat the
flag. In Python you can also pass a list, or a dict for pairs, as in `rename={"old": "new"}`.
Where a flag takes a file of data, the keyword also takes arrays or a DataFrame.

An option that does not apply to your source or target is an error. `--output`, `--plugin` and
`--json` belong to the [command line](commands.md) alone.
"""

KEYWORDS = f'''\
"""The keywords of the public functions, in the form that editors and type checkers read.

{NOTICE}
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, TypedDict

from modelport.core.options import Names, PathLike
'''


def table(headings, rows):
    lines = [headings, ["---"] * len(headings), *rows]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def operators_page():
    def title_of(record):
        return f"To {record.title}" if isinstance(record, Target) else record.title

    listed = {title_of(records()[name]): operators(name) for name in registries()}
    counts = [(title, str(len(names))) for title, names in listed.items()]
    parts = [OPERATORS, table(("Format", "Operators"), counts)]
    for title, names in listed.items():
        text = ", ".join(f"`{name}`" for name in names)
        parts.append(f"## {title}\n\n{textwrap.fill(text, 100, break_on_hyphens=False)}\n")
    return "\n".join([*parts, f"<!-- {NOTICE} -->\n"])


def option_cells(option):
    flag = " ".join(filter(None, (option.flag, option.metavar)))
    text = CODE_IN_HELP.sub(r"`\g<0>`", option.help)
    if option.default is True:
        text += f" In Python, pass `{option.name}=False`."
    return [f"`{flag}`", text]


def owners(known, takes):
    titles = [record.title for record in known.values() if takes(record)]
    return "All" if len(titles) == len(known) else ", ".join(titles)


def options_page():
    def general(*kinds):
        rows = [option_cells(option) for kind in kinds for option in options_of(kind).values()]
        return table(("Option", "What it does"), rows)

    reading = [
        [*option_cells(option), owners(sources(), lambda source, name=name: source.takes(name))]
        for name, option in request.reading_options().items()
    ]
    writing = [
        [*option_cells(option), owners(targets(), lambda t, n=name: n in options_of(t.options))]
        for name, option in request.writing_options().items()
    ]
    parts = [
        OPTIONS,
        "## Choosing the target and checking the result\n",
        "[Verifying](../guides/verifying.md) explains the checks.\n",
        general(request.Goal, request.Evidence),
        "## Changing the inputs and outputs\n",
        "These work for every source. [Inputs and outputs](../guides/inputs.md) has examples.\n",
        general(request.Interface),
        "## Reading the source\n",
        "`modelport inspect` and `modelport verify` take these options too.\n",
        table(("Option", "What it does", "Sources"), reading),
        "## Writing the result\n",
        "[Smaller models](../guides/precision.md) explains float16, int8 and 4-bit weights.\n",
        table(("Option", "What it does", "Targets"), writing),
    ]
    return "\n".join([*parts, f"<!-- {NOTICE} -->\n"])


def annotation(option):
    """The type of all the spellings that the option accepts."""
    if option.metavar is None:
        return "bool"
    if option.is_list:
        return "Names | Mapping[str, Any] | None" if option.default == {} else "Names | None"
    if option.from_text is Path:  # a file on the command line, and also the data itself in Python
        return "Any"
    return "PathLike | None" if option.parse is Path else f"{option.from_text.__name__} | None"


def keywords_module():
    classes = {
        "ReadingKeywords(TypedDict": request.reading_options(),
        "WritingKeywords(TypedDict": request.writing_options(),
        "ModelKeywords(ReadingKeywords, WritingKeywords": (
            options_of(request.Goal) | options_of(request.Interface)
        ),
        "ConvertKeywords(ModelKeywords": options_of(request.Evidence),
    }
    parts = [KEYWORDS]
    for heading, options in classes.items():
        lines = [f"class {heading}, total=False):"]
        for name, option in options.items():
            lines.append(f"    {name}: {annotation(option)}")
            lines += [f"    {line}" for line in textwrap.wrap(f'"""{option.keyword_help}"""', 96)]
        parts.append("\n".join(lines) + "\n")
    return "\n\n".join(parts)


FILES = {
    ROOT / "docs/reference/operators.md": operators_page,
    ROOT / "docs/reference/options.md": options_page,
    ROOT / "src/modelport/api/keywords.py": keywords_module,
}

if __name__ == "__main__":
    for path, content in FILES.items():
        path.write_text(content(), "utf-8")
