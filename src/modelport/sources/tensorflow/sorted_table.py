"""Reads the sorted table, in LevelDB's format, that indexes a checkpoint."""

from __future__ import annotations

from collections.abc import Iterator

import google_crc32c

MAGIC = bytes.fromhex("57fb808b247547db")
FOOTER = 48
MAX_KEY = 2**16


def masked(checksum: int) -> int:
    """A CRC-32C as TensorFlow stores it."""
    return ((checksum >> 15 | checksum << 17) + 0xA282EAD8) & 0xFFFFFFFF


def varints(data: bytes, start: int, count: int) -> tuple[list[int], int]:
    """`count` numbers from `start` on, and the position after them."""
    numbers = []
    for _ in range(count):
        number = 0
        for shift in range(0, 70, 7):
            if start >= len(data):
                raise ValueError("a number is cut short")
            number |= (data[start] & 0x7F) << shift
            start += 1
            if data[start - 1] < 0x80:
                break
        numbers.append(number)
    return numbers, start


def read_table(data: bytes) -> dict[bytes, bytes]:
    """All keys and values. A damaged table is a ValueError."""
    if len(data) < FOOTER or not data.endswith(MAGIC):
        raise ValueError("its end is missing")
    (_, _, offset, size), _ = varints(data, len(data) - FOOTER, 4)
    table: dict[bytes, bytes] = {}
    end = 0
    for _, handle in _entries(_block(data, offset, size)):
        (start, length), _ = varints(handle, 0, 2)
        if start < end:
            raise ValueError("its blocks overlap")
        end = start + length
        table.update(_entries(_block(data, start, length)))
    return table


def _block(data: bytes, offset: int, size: int) -> bytes:
    checked, checksum = (
        data[offset : offset + size + 1],
        data[offset + size + 1 : offset + size + 5],
    )
    if len(checksum) < 4 or masked(google_crc32c.value(checked)) != int.from_bytes(
        checksum, "little"
    ):
        raise ValueError("a checksum is wrong")
    if checked[-1]:
        raise ValueError("it is compressed, which TensorFlow gave up in 2017. Save it again")
    return checked[:-1]


def _entries(block: bytes) -> Iterator[tuple[bytes, bytes]]:
    end = len(block) - 4 - 4 * int.from_bytes(block[-4:], "little")
    position, key = 0, b""
    while position < end:
        (shared, added, size), position = varints(block, position, 3)
        if shared > len(key) or shared + added > MAX_KEY or position + added + size > end:
            raise ValueError("an entry does not fit its block")
        key = key[:shared] + block[position : position + added]
        position += added + size
        yield key, block[position - size : position]
