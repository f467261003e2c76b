"""Tells the format of a model from its content, without importing any reader."""

from __future__ import annotations

import os
import re
import zipfile
from contextlib import suppress
from pathlib import Path

from modelport.core import archives
from modelport.core.errors import ModelportError, listing, quoted
from modelport.core.files import require_content, require_plausible
from modelport.core.formats import FORMATS, Format

HEAD = 2**16
PYTORCH = (
    "is a PyTorch model. PyTorch has its own exporter: "
    'torch.onnx.export(model, (example_input,), "model.onnx"). modelport reads that file.'
)

_PACKAGES = {
    "xgboost": "xgboost",
    "lightgbm": "lightgbm",
    "catboost": "catboost",
    "libsvm": "libsvm",
    "pyspark": "sparkml",
    "coremltools": "coreml",
    "keras": "keras",
    "tf_keras": "keras",
    "tensorflow": "tensorflow",
    "onnx": "onnx",
    "sklearn": "sklearn",
}
_FOLDERS = {
    "saved_model.pb": "tensorflow",
    "saved_model.pbtxt": "tensorflow",
    "Manifest.json": "coreml",
    "model.json": "tfjs",
    "config.json": "keras",
    "model.ini": "h2o",
    "metadata": "sparkml",
    "stages": "sparkml",
    "checkpoint": "tensorflow",
    "*.meta": "tensorflow",
}
# In an archive, a folder with one of these is a model, whatever else lies about.
_SURE_SIGNS = (
    *("saved_model.pb", "saved_model.pbtxt", "Manifest.json", "model.weights.h5", "model.ini"),
    *("metadata", "stages"),
)
_COMPANION = r"[._](bin|data)$|shard\d+of\d+|^config\.json$"  # of the file that names it
_PICKLE = rb"\x80[\x02-\x05]"
_ZIP_MEMBERS = {
    "config.json": "keras",
    "model.weights.h5": "keras",
    "schema.json": "sklearn",
    "model.ini": "h2o",
}
# The first pattern that matches the start of the file decides.
_BINARY = (
    (rb"\x89HDF\r\n\x1a\n", "keras"),
    (rb"....TFL3", "tflite"),
    (rb"CBM1", "catboost"),
    (rb"\{L\0\0\0\0|binf", "xgboost"),
    # Without a mark, XGBoost's binary format shows in the names of its objective and booster.
    (rb".{137}\0{7}[ -~]{1,64}.\0{7}(gbtree|gblinear|dart)", "xgboost"),
    # A pickle, or one that joblib compressed with zlib, gzip, bz2, xz, lzma or lz4.
    (
        rb"\x80[\x02-\x05]|\x78[\x01\x5e\x9c\xda]|\x1f\x8b|BZh|\xfd7zXZ|\x5d\0\0|\x04\x22\x4d\x18",
        "sklearn",
    ),
)
_TEXT = (
    (r'\A\s*(tree\s*$|\{\s*"name"\s*:\s*"tree")', "lightgbm"),
    (r"\A\s*svm_type\s", "libsvm"),
    (r'\A\s*\{.*"(modelTopology|weightsManifest)"', "tfjs"),
    (r'\A\s*\{.*"(learner|gradient_booster)"', "xgboost"),
    (r'\A\s*\{.*"(features_info|oblivious_trees|ctr_data|model_info)"', "catboost"),
    (r'\A\s*\{.*"(tree_info|max_feature_idx)"', "lightgbm"),
    (r'\A\s*\{.*"class_name"', "keras"),
    (r"^[ \t]*(meta_graphs|meta_info_def|graph_def|node|library)\s*+:?\s*[{<]", "tensorflow"),
    (r"^[^#\n]*\b(layers?|input_shape)\s*+:?\s*[{<]|^[ \t]*(input|net|train_net)\s*:", "caffe"),
)


def detect(source: object) -> Format:
    """The format of a path or a live model."""
    return FORMATS[_of_path(source) if isinstance(source, Path) else _of_object(source)]


def _of_object(source: object) -> str:
    packages = [kind.__module__.partition(".")[0] for kind in type(source).__mro__]
    packages = [{"onnx_ml_pb2": "onnx"}.get(package, package) for package in packages]
    if known := next((package for package in packages if package in _PACKAGES), None):
        return _PACKAGES[known]
    descriptor = getattr(getattr(source, "DESCRIPTOR", None), "full_name", "")
    if descriptor == "CoreML.Specification.Model":
        return "coreml"
    if "torch" in packages:
        raise ModelportError(f"this {PYTORCH}")
    raise ModelportError(
        f"an object of type {quoted(type(source).__name__)} is no model that modelport reads. "
        f"Give a path, or a model of: {_titles()}."
    )


def _titles() -> str:
    return ", ".join(row.title for row in FORMATS.values())


def _of_path(path: Path) -> str:
    if path.is_dir():
        return _of_folder(path)
    if not path.is_file() and (Path(f"{path}.meta").is_file() or Path(f"{path}.index").is_file()):
        return "tensorflow"
    require_content(path)
    with path.open("rb") as file:
        head = file.read(HEAD)
    if not head:
        raise ModelportError(f"{quoted(path)} is empty")
    if head.startswith((b"\xff\xfe", b"\xfe\xff")):
        raise ModelportError(f"{quoted(path)} is UTF-16 text. Save it as UTF-8.")
    if head.startswith(b"\x80\x02\x8a\x0al\xfc\x9c"):
        raise ModelportError(f"{quoted(path)} {PYTORCH}")
    if head.startswith(archives.ZIP) and (zipped := _of_zip(path)):
        return zipped
    if is_archive(path):
        raise ModelportError(f"{quoted(path)} is an archive. Unpack it, and name the model in it.")
    if re.fullmatch(r"\.(index|data-\d+-of-\d+)", path.suffix):
        return "tensorflow"
    if not any(head):
        raise ModelportError(f"{quoted(path)} starts with only zeros. Its download went wrong.")
    found = next((name for pattern, name in _BINARY if re.match(pattern, head, re.S)), None)
    is_text = not re.search(rb"[\0-\x08\x0e-\x1f]", head)
    found = found or (_of_text(path, head) if is_text else _of_protobuf(path, head))
    if found is None:
        raise ModelportError(f"{quoted(path)} is in no format that modelport reads: {_titles()}.")
    return found


def _of_folder(folder: Path) -> str:
    for pattern, name in _FOLDERS.items():
        if any(folder.glob(pattern)):
            return name
    inner = sorted(path.parent.name for path in folder.glob("*/saved_model.pb*"))
    if inner:
        raise ModelportError(
            f"{quoted(folder)} is no model, but holds SavedModels in {listing(inner)}"
        )
    raise ModelportError(
        f"the folder {quoted(folder)} is no model: it holds none of {listing(_FOLDERS)}. "
        f"It holds {listing(sorted(path.name for path in folder.iterdir()), 8)}."
    )


def _of_zip(path: Path) -> str | None:
    try:
        with zipfile.ZipFile(path) as archive:
            members = archive.namelist()
            require_plausible(path, sum(info.file_size for info in archive.infolist()))
    except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
        raise ModelportError(
            f"{quoted(path)} is a zip archive that is damaged or cut short"
        ) from error
    for member, name in _ZIP_MEMBERS.items():
        if member in members:
            return name
    if any(member.endswith(("data.pkl", "archive_format")) for member in members):
        raise ModelportError(f"{quoted(path)} {PYTORCH}")
    return None


def is_archive(path: Path) -> bool:
    """Whether the file only packs or compresses a model, and is no format's own."""
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return False
    head = archives.content_head(path)
    if head.startswith(archives.ZIP):
        return _of_zip(path) is None
    with path.open("rb") as file:
        is_compressed = archives.is_compressed(file.read(8))
    return archives.is_tar(head) or (is_compressed and not re.match(_PICKLE, head))


def model_within(folder: Path, archive: Path) -> Path:
    """The one model among the unpacked files: a folder of some format, or else a single file."""
    paths = [
        path
        for path in sorted(folder.rglob("*"))
        if not path.name.startswith("._") and "__MACOSX" not in path.parts
    ]
    marked = [path for path in paths if path.name in _SURE_SIGNS]
    homes = {path.parent for path in marked}
    homes = homes or {path.parent for path in paths if path.suffix == ".meta"}
    found = sorted(home for home in homes if homes.isdisjoint(home.parents))
    if not found:
        found = [path for path in paths if path.is_file() and _guess(path)]
        found = [path for path in found if not re.search(_COMPANION, path.name)] or found
    if len(found) == 1:
        return found[0]
    files = [path for path in paths if path.is_file()]
    if not found and len(files) == 1:
        return files[0]  # whose reader or whose detection names the cause
    if not found:
        names = listing((path.relative_to(folder) for path in files), 8)
        raise ModelportError(f"{quoted(archive)} is an archive without a model. It holds {names}.")
    raise ModelportError(
        f"{quoted(archive)} holds several models: {listing(p.relative_to(folder) for p in found)}. "
        "Unpack it, and name one."
    )


def _guess(path: Path) -> str | None:
    with suppress(ModelportError):
        return None if is_archive(path) else _of_path(path)
    return None


def _of_text(path: Path, head: bytes) -> str | None:
    text = head.decode("utf-8-sig", "replace").replace("\r", "\n")
    if re.match(r"\s*<(!doctype )?html", text, re.I):
        raise ModelportError(f"{quoted(path)} is a web page, not a model. Its download went wrong.")
    return next((name for pattern, name in _TEXT if re.search(pattern, text, re.S | re.M)), None)


_VARINT = rb"[\x80-\xff]{0,9}[\0-\x7f]"


def _of_protobuf(path: Path, head: bytes) -> str | None:
    """Protobuf has no magic number, but each format starts with fields of its own."""
    if path.name == "saved_model.pb" or (
        re.match(rb"\x08\x01\x12%b\x0a%b[\x0a\x12\x22]" % (_VARINT, _VARINT), head)
        and path.suffix == ".pb"
    ):
        return "tensorflow"
    if re.match(rb"\x08" + _VARINT, head):
        # Field 2 is the producer's name in ONNX, and the description of the features in Core ML.
        described = rb"\x08%b\x12%b([\x0a\x52]%b\x0a|\xa2[\x01\x06])" % (_VARINT, _VARINT, _VARINT)
        return "coreml" if re.match(described, head) or path.suffix == ".mlmodel" else "onnx"
    if path.suffix == ".caffemodel":
        return "caffe"
    if re.match(rb"[\x0a\x12]%b[\x0a\x12\x22]|\x22%b\x08" % (_VARINT, _VARINT), head):
        return "tensorflow"
    if re.match(rb"\x0a%b[ -~]{0,200}\xa2\x06|\xa2\x06" % _VARINT, head):
        return "caffe"
    return None
