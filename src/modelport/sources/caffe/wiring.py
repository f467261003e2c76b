"""Which layers run between the inputs and the outputs that are asked for."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from modelport.core.errors import ModelportError, listing, no_such, quoted
from modelport.core.options import Options
from modelport.ir.registry import registry
from modelport.ops.cutting import needed
from modelport.sources.caffe.prototxt import DATA, Layer

SOURCES = ("Input", "MemoryData", *DATA)
_EVALUATION = ("Accuracy", "DetectionEvaluate", "HDF5Output")
# How many of a loss's bottoms are predictions, if more than the first.
_PREDICTIONS = {"ContrastiveLoss": 2, "MultiBoxLoss": 3, "TripletLoss": 3}
# These give their bottom's own memory as their top.
_VIEWS = ("Split", "Flatten", "Reshape")


@dataclass(eq=False)
class Blob:
    """One state of a blob. A layer that works in place makes a new one under the same name."""

    name: str
    step: Step
    memory: list[Blob] = field(default_factory=list)  # the blobs that share it
    readers: list[Step] = field(default_factory=list)
    overwritten_by: Step | None = None  # in place, under another name


@dataclass(eq=False)
class Step:
    layer: Layer
    bottoms: list[Blob] = field(default_factory=list)
    tops: list[Blob] = field(default_factory=list)
    fault: str = ""


@dataclass
class Plan:
    inputs: list[Blob]
    steps: list[Step]
    outputs: list[Blob]
    left_out: list[Layer]  # losses, whose predictions became outputs


def is_for_training(layer: Layer) -> bool:
    is_loss = layer.type.endswith("Loss") or layer.type in _EVALUATION
    return is_loss and registry("caffe").find(layer.type) is None


def plan(layers: Sequence[Layer], options: Options) -> Plan:
    steps, latest = _connect(layers)
    declared = {
        top.name: top
        for step in steps
        if step.layer.type in SOURCES and not registry("caffe").is_added(step.layer.type)
        for top in step.tops
    }
    for kind, names in (("input", options.inputs), ("output", options.outputs)):
        for name in names:
            if name not in latest:
                raise no_such(f"blob, for an {kind},", name, latest)
    asked = [declared.get(name) or latest[name] for name in options.inputs]
    fed = dict.fromkeys([*asked, *declared.values()])
    left_out = [] if options.outputs else [s for s in steps if is_for_training(s.layer)]
    outputs = [latest[name] for name in dict.fromkeys(options.outputs)] or _ends(latest, left_out)
    running = needed(steps, lambda step: (step.bottoms, step.tops), outputs, fed)
    used = {*outputs, *(blob for step in running for blob in step.bottoms)}
    if stale := next((blob for blob in outputs if blob.overwritten_by), None):
        stale.step.fault = _overwritten(stale)

    def is_idle(blob: Blob) -> bool:
        """An input that no layer computes with still belongs to the model's interface."""
        readers = {reader.layer.type for reader in blob.readers}
        return blob.step.layer.type == "Input" and readers <= {"Silence"}

    inputs = [blob for blob in fed if blob in used or is_idle(blob)]
    return Plan(inputs, running, outputs, [step.layer for step in left_out])


def _connect(layers: Sequence[Layer]) -> tuple[list[Step], dict[str, Blob]]:
    steps = [Step(layer) for layer in layers]
    latest: dict[str, Blob] = {}
    for step in steps:
        layer = step.layer
        for name in layer.bottoms:
            if name in latest:
                step.bottoms.append(blob := latest[name])
                blob.readers.append(step)
                step.fault = step.fault or _overwritten(blob)
            elif not is_for_training(layer):  # a deployed net may have lost its labels
                raise ModelportError(
                    f"{layer.place} reads {quoted(name)}, which no layer before it writes in the "
                    f"TEST phase. The latest blobs are {listing(reversed(latest), 5)}."
                )
        for name in layer.tops:
            if name in latest and name not in layer.bottoms:
                raise ModelportError(
                    f"{layer.place} writes {quoted(name)}, as {latest[name].step.layer.place} does"
                )
            blob = Blob(name, step)
            if step.bottoms and (layer.type in _VIEWS or name in layer.bottoms):
                blob.memory = latest.get(name, step.bottoms[0]).memory
            if name in layer.bottoms and layer.type not in ("Dropout", *_VIEWS):
                for view in blob.memory:
                    view.overwritten_by = step if view.name != name else None
                blob.memory.clear()
            blob.memory.append(blob)
            step.tops.append(blob)
            latest[name] = blob
    return steps, latest


def _overwritten(blob: Blob) -> str:
    if blob.overwritten_by is None:
        return ""
    return (
        f"{blob.overwritten_by.layer.place} works in place on a view of {quoted(blob.name)}, "
        "and so changes that blob too. Give that layer a top of its own"
    )


def _ends(latest: dict[str, Blob], left_out: Sequence[Step]) -> list[Blob]:
    """What nothing reads, by name as in Caffe, and what the losses score."""
    losses = set(left_out)
    ends = {blob for blob in latest.values() if not blob.readers}
    for step in left_out:
        scored = step.bottoms[: _PREDICTIONS.get(step.layer.type, 1)]
        ends.update(latest[blob.name] for blob in scored)
    computed = [b for b in ends if b.step not in losses and b.step.layer.type not in SOURCES]
    return sorted(computed, key=lambda blob: blob.name)
