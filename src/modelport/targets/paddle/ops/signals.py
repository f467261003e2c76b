"""Fourier transforms."""

from __future__ import annotations

from modelport.core.errors import Refusal
from modelport.targets.paddle.code import Code, Operand, op
from modelport.targets.paddle.spelling import call, held, literal


@op("DFT")
def dft(
    c: Code,
    x: Operand,
    length: Operand | None = None,
    axis: Operand | None = None,
    *,
    inverse: int = 0,
    onesided: int = 0,
) -> str:
    settings = {"inverse": bool(inverse), "onesided": bool(onesided)}
    return call("dft", x, length and length.number, axis.number if axis else -2, **settings)


@op("STFT")
def stft(
    c: Code,
    x: Operand,
    step: Operand,
    window: Operand | None = None,
    length: Operand | None = None,
    *,
    onesided: int = 1,
) -> str:
    frame = window.extent(0) if window else length and length.number
    if frame is None:
        raise Refusal("it has neither a window nor a frame length")
    return call("stft", x, step.number, window, frame, onesided=bool(onesided))


@op("MelWeightMatrix", harmless=["output_datatype"])
def mel_weights(c: Code, *settings: Operand) -> str:
    weights = call("mel_weights", *(x.number for x in settings))
    return f"{weights}.astype({literal(held(c.result.dtype))})"
