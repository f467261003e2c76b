"""Text, with the standard's string operators alone."""

from __future__ import annotations

from modelport.ir import Builder, Val


def replace(b: Builder, texts: Val, old: str, new: str) -> Val:
    """ONNX has no replacement, so each text of a vector is split and joined again."""
    # The empty text has no pieces, and a batch of them would have no first piece.
    pieces, counts = b.node("StringSplit", b.StringConcat(texts, old), outputs=2, delimiter=old)

    def join(step: Val, joined: Val) -> tuple[None, list[Val], list[Val]]:
        piece = pieces[:, step + 1]
        if new:
            piece = b.Where(step + 2 < counts, b.StringConcat(new, piece), piece)
        return None, [b.StringConcat(joined, piece)], []

    [joined] = b.loop(join, [pieces[:, 0]], trips=b.dim(pieces, 1) - 2)
    return b.declare(joined, shape=texts.dims)
