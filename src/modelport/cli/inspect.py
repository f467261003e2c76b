"""`modelport inspect`."""

from __future__ import annotations

from modelport.cli import display, flags
from modelport.cli.plugins import load_plugins
from modelport.core.errors import UnsupportedError, printable


def inspect(
    source: flags.Source,
    inputs: flags.Inputs = None,
    outputs: flags.Outputs = None,
    signature: flags.Signature = None,
    tags: flags.Tags = None,
    weights: flags.Weights = None,
    caffe_proto: flags.CaffeProto = None,
    sample: flags.Sample = None,
    plugin: flags.Plugin = None,
    custom_ops: flags.CustomOps = None,
    extra_opset: flags.ExtraOpset = None,
    trust: flags.Trust = False,
    json: flags.Json = False,
) -> None:
    """Describe a model, and list all that a conversion would refuse."""
    keywords = flags.keywords(locals())
    with display.working(json):
        from modelport import inspection

        load_plugins(plugin)
        found = inspection.inspect(source, **keywords)
    if json:
        display.show_json(found)
        return
    print(printable(f"{source} ({found.format})"))
    if found.signatures:
        names = (
            f"{name} (shown)" if name == found.signature else name for name in found.signatures
        )
        display.show_row("signatures", ", ".join(names))
    display.show_ports("inputs", found.inputs)
    display.show_ports("outputs", found.outputs)
    display.show_row("operators", display.counts_text(found.operators, len(found.operators)))
    display.show_row(
        "parameters",
        f"{found.parameters:,}" + f", and {found.buffers:,} in buffers" * bool(found.buffers),
    )
    display.show_row("refused", "" if found.refusals else "nothing")
    if found.refusals:
        display.show_text(
            "\n".join(f"  {line}" for line in str(UnsupportedError(found.refusals)).split("\n")[1:])
        )
