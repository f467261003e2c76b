"""Ways to damage a model's files: as a disk or a download does, and as a faulty writer does.

Damage to bytes is mostly caught by a checksum or by the first parser. The other kinds keep the
container valid and spoil one value in it, so that they reach the readers and the passes.
"""

import io
import json
import re
import zipfile

import onnx
import pyarrow
from google.protobuf.message import DecodeError
from pyarrow import parquet

from modelport.sources.caffe import weights as caffe
from modelport.sources.coreml import schema as coreml
from modelport.sources.tensorflow import messages as tensorflow

INTEGERS = (0, 1, -1, 2, 3, 7, -5, 255, 10**5, 10**7, 2**28, 2**31 - 1, -(2**31), 2**40, 2**63 - 1)
FLOATS = (0.0, -1.0, 0.5, 1e-30, 1e30, float("inf"), float("nan"))
NUMBER = re.compile(rb"-?\d+(?:\.\d+)?(?:e-?\d+)?")
WORD = re.compile(rb"[A-Za-z_][\w/.:]{2,}")


def damage(source, rng):
    """Spoil a file, or one file of a folder, in place. Returns what was done."""
    path = source
    if source.is_dir():
        files = sorted(p for p in source.rglob("[!.]*") if p.is_file() and p.stat().st_size)
        weights = [1 if re.search(r"\.(bin|data-.*)$", p.name) else 4 for p in files]
        [path] = rng.choices(files, weights)
        if rng.random() < 0.03:
            path.unlink()
            return f"{path.name}: removed"
    data, how = _damaged(path.name, path.read_bytes(), rng)
    path.write_bytes(data)
    return f"{path.name}: {how}"


def _damaged(name, data, rng):
    ways = [cut, flip, flip, overwrite, splice, extreme]
    if data.startswith(b"PK\x03\x04"):
        ways += [member] * 18
    elif data.startswith(b"PAR1"):
        ways += [cell] * 12
    elif data.lstrip().startswith(b"{") and b"\0" not in data:
        ways += [json_value] * 15 + [number] * 3
    elif b"\0" not in data and data.isascii():
        ways += [number] * 6 + [line] * 3 + [word] * 3
    elif (message := _message(name, data)) is not None and message.ListFields():
        ways += [field] * 14
    elif data.startswith(b"\x89HDF") and b"class_name" in data:
        ways += [digit] * 3
    way = rng.choice(ways)
    return bytes(way(name, bytearray(data), rng)), way.__name__


def _place(data, rng):
    """Weights fill most of a file, so prefer its ends and the surroundings of names."""
    near = rng.randrange(len(data))
    kind = rng.random()
    if kind < 0.4 and (found := WORD.search(data, near)):
        near = found.start() + rng.randint(-48, 48)
    elif kind < 0.8:
        near = rng.randrange(rng.choice([64, 1024, 8192])) * rng.choice([1, -1])
    return near % len(data)


def cut(name, data, rng):
    return data[: _place(data, rng)]


def flip(name, data, rng):
    for _ in range(rng.choice([1, 1, 2, 8])):
        data[_place(data, rng)] ^= 1 << rng.randrange(8)
    return data


def overwrite(name, data, rng):
    start = _place(data, rng)
    size = min(rng.choice([1, 4, 16, 512]), len(data) - start)
    data[start : start + size] = rng.choice([bytes(size), b"\xff" * size, rng.randbytes(size)])
    return data


def splice(name, data, rng):
    start, size = _place(data, rng), rng.choice([1, 8, 200])
    data[start : start + size] = data[start : start + size] * rng.choice([0, 2])
    return data


def extreme(name, data, rng):
    """Replace what looks like a small count or index."""
    small = re.compile(rb"[\x01-\xff]\0\0\0").search(data, _place(data, rng))
    start = small.start() if small else 0
    data[start : start + 4] = (rng.choice(INTEGERS) % 2**32).to_bytes(4, "little")
    return data


def digit(name, data, rng):
    if sizes := list(re.finditer(rb"(?<=[ \[])\d+(?=[,\]}])", data)):
        data[rng.choice(sizes).start()] = rng.choice(b"0123456789")
    return data


def _replaced(pattern, data, rng, choices):
    if found := pattern.search(data, _place(data, rng)) or pattern.search(data):
        data[found.start() : found.end()] = rng.choice(choices)
    return data


def number(name, data, rng):
    return _replaced(NUMBER, data, rng, [str(n).encode() for n in INTEGERS + FLOATS])


def word(name, data, rng):
    return _replaced(WORD, data, rng, [b"", *WORD.findall(data)])


def line(name, data, rng):
    lines = data.splitlines(keepends=True)
    lines[rng.randrange(len(lines))] = rng.choice([b"", rng.choice(lines)])
    return b"".join(lines)


def member(name, data, rng):
    """Damage one file of an archive, and give it a correct checksum."""
    result = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(result, "w") as new:
        filled = [info for info in old.infolist() if info.file_size]
        weights = [
            len(filled) if info.filename.endswith((".json", ".ini")) else 1 for info in filled
        ]
        [chosen] = rng.choices(filled, weights)
        for info in old.infolist():
            content = old.read(info)
            new.writestr(
                info, _damaged(info.filename, content, rng)[0] if info is chosen else content
            )
    return result.getvalue()


def json_value(name, data, rng):
    root = json.loads(bytes(data))
    places, holders = [], [root]
    for holder in holders:
        keys = list(holder) if isinstance(holder, dict) else range(len(holder))
        for key in keys if isinstance(holder, dict) else rng.sample(keys, min(len(keys), 6)):
            places.append((holder, key))
            holders += [holder[key]] if isinstance(holder[key], (dict, list)) else []
    if not places:
        return b"[]"
    holder, key = rng.choice(places)
    alike = [h[k] for h, k in places if type(h[k]) is type(holder[key])]
    numbers = INTEGERS if isinstance(holder[key], int) else FLOATS
    holder[key] = json.loads(
        json.dumps(rng.choice(rng.choice([alike, numbers, [None, "", [], {}]])))
    )
    if rng.random() < 0.15:
        del holder[key]
    return json.dumps(root).encode()


def cell(name, data, rng):
    table = parquet.ParquetFile(io.BytesIO(data)).read(use_threads=False)
    rows = json.loads(json_value(name, json.dumps(table.to_pylist()).encode(), rng))
    result = io.BytesIO()
    try:
        parquet.write_table(pyarrow.Table.from_pylist(rows, table.schema), result)
    except (OverflowError, TypeError, ValueError):  # the new value is outside the column's type
        return flip(name, data, rng)
    return result.getvalue()


def _message(name, data):
    kinds = {
        ".onnx": onnx.ModelProto,
        "saved_model.pb": tensorflow.SavedModel,
        ".pb": tensorflow.GraphDef,
        ".meta": tensorflow.MetaGraphDef,
        ".mlmodel": coreml.model_class(),
        ".caffemodel": caffe.classes()["Net"],
    }
    kind = next((kind for ending, kind in kinds.items() if name.endswith(ending)), None)
    try:
        return kind and kind.FromString(bytes(data))
    except DecodeError:
        return None


def _fields(root):
    """Each field that is set, grouped by its declaration so that rare ones get their turn."""
    groups, messages = {}, [root]
    for message in messages:
        for declared, value in message.ListFields():
            groups.setdefault(declared.full_name, []).append((message, declared, value))
            if hasattr(value, "keys"):
                inner = [value[key] for key in sorted(value)]
            else:
                inner = value[:200] if declared.is_repeated else [value]
            messages += [item for item in inner if hasattr(item, "ListFields")]
    return groups


def field(name, data, rng):
    root = _message(name, data)
    groups = list(_fields(root).values())
    [group] = rng.choices(groups, [len(group) ** 0.4 for group in groups])
    message, declared, value = rng.choice(group)
    other = rng.choice(group)[2]
    try:
        if hasattr(value, "keys"):
            del value[rng.choice(sorted(value))]
        elif declared.is_repeated:
            _spoil_list(value, other, rng)
        elif declared.message_type or rng.random() < 0.15:
            message.ClearField(declared.name)
        else:
            setattr(message, declared.name, _instead_of(value, other, rng))
    except ValueError:  # the new value is outside the field's type
        message.ClearField(declared.name)
    return root.SerializePartialToString(deterministic=True)


def _spoil_list(items, others, rng):
    index, kind = rng.randrange(len(items)), rng.random()
    if kind < 0.25:
        del items[index]
    elif kind < 0.4 or hasattr(items[index], "ListFields"):
        items.append(rng.choice(others))
    else:
        items[index] = _instead_of(items[index], rng.choice(others), rng)


def _instead_of(value, other, rng):
    if isinstance(value, bytes) and value:
        return rng.choice([other, value[:-1], bytes(extreme("", bytearray(value), rng))])
    if isinstance(value, (str, bytes)):
        return other if other != value else value[:-1]
    if isinstance(value, bool):
        return not value
    return rng.choice(FLOATS if isinstance(value, float) else (*INTEGERS, value + 1, value - 1))
