"""TensorFlow's files: SavedModel, GraphDef, and a checkpoint with its `.meta`."""

from __future__ import annotations

import re
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError

from modelport.core.errors import ModelportError, listing, no_such, quoted
from modelport.core.files import inside
from modelport.core.options import Options
from modelport.formats.protobuf import parse_binary, parse_text
from modelport.sources.tensorflow import messages
from modelport.sources.tensorflow.checkpoint import Checkpoint
from modelport.sources.tensorflow.functions import Ref, ref_of
from modelport.sources.tensorflow.program import Bundle, Signature
from modelport.sources.tensorflow.restoring import frozen_variables, link_checkpoint
from modelport.sources.tensorflow.values import shape_of

DEFAULT_SIGNATURE = "serving_default"
INIT_SIGNATURE = "__saved_model_init_op"
_SAVED_MODEL = ("saved_model.pb", "saved_model.pbtxt")
_INIT_COLLECTIONS = ("saved_model_main_op", "legacy_init_op", "table_initializer")


def load(path: Path, options: Options) -> Bundle:
    if path.is_dir():
        saved = next((name for name in _SAVED_MODEL if (path / name).exists()), None)
        if saved is None:
            return _checkpoint(_meta_in(path), options)
        inside(path, saved)
        return _saved_model(path / saved, options)
    if path.name in _SAVED_MODEL or _starts_like(path, rb"\x08\x01\x12|[^{]*meta_graphs\s*:?\s*\{"):
        return _saved_model(path, options)
    prefix = re.sub(r"\.(index|data-\d+-of-\d+)$", "", path.name)
    if prefix != path.name or not path.exists():
        if not path.with_name(f"{prefix}.meta").is_file():
            raise _weights_only(path)
        return _checkpoint(path.with_name(f"{prefix}.meta"), options)
    if path.suffix == ".meta" or _starts_like(path, rb"[^{]*meta_info_def\s*:?\s*\{"):
        return _checkpoint(path, options)
    program = from_graph_def(_parse(messages.GraphDef, path, "TensorFlow graph"), options)
    program.name, program.folder, program.file = path.stem, path.parent, (path, "GraphDef", 0)
    return program


def from_graph_def(graph_def: Any, options: Options) -> Bundle:
    if options.signature is not None or options.tags is not None:
        raise ModelportError("a GraphDef has no signatures or tags. Use --inputs and --outputs.")
    if not graph_def.node:
        raise ModelportError("the TensorFlow graph is empty, or the file is no GraphDef")
    program = Bundle.of(graph_def)
    fillers = ("InitializeTable", "LookupTableImport")
    program.initializers = [
        o.name for o in program.graph.operations.values() if o.op.startswith(fillers)
    ]
    return program


def _starts_like(path: Path, pattern: bytes) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return re.match(pattern, file.read(4096)) is not None


def is_text(path: Path) -> bool:
    return not _starts_like(path, rb"[^\0-\x08\x0e-\x1f]*[\0-\x08\x0e-\x1f]")


def _parse(kind: Any, path: Path, what: str) -> Any:
    if not is_text(path):
        return parse_binary(kind, path, what)
    # The table leaves out much that has no bearing on the result, such as debugging information.
    return parse_text(kind, path, what, skip_unknown=True)


def _weights_only(path: Path) -> ModelportError:
    return ModelportError(
        f"{quoted(path)} is a checkpoint that holds only weights, with no .meta graph. "
        "Load it into its model, and save that with tf.saved_model.save or model.export."
    )


def _meta_in(folder: Path) -> Path:
    metas = sorted(folder.glob("*.meta"))
    if len(metas) > 1 and (folder / "checkpoint").is_file():
        state = parse_text(
            messages.CheckpointState,
            inside(folder, "checkpoint"),
            "list of checkpoints",
            skip_unknown=True,
        )
        latest = PurePosixPath(state.model_checkpoint_path.replace("\\", "/")).name
        metas = [meta for meta in metas if meta.stem == latest] or metas
    if not metas:
        raise _weights_only(folder)
    if len(metas) > 1:
        raise ModelportError(
            f"{quoted(folder)} holds several checkpoints. Name one of {listing(metas)}."
        )
    inside(folder, metas[0].name)
    return metas[0]


def _checkpoint(path: Path, options: Options) -> Bundle:
    if options.tags is not None:
        raise ModelportError("a checkpoint has no tags")
    meta = _parse(messages.MetaGraphDef, path, "TensorFlow .meta file")
    if path.with_suffix("").is_file() and not path.with_suffix(".index").is_file():
        raise ModelportError(
            f"{quoted(path.with_suffix(''))} is a checkpoint in the format from before 2017. "
            "Restore it with tf.compat.v1.train.Saver and save it again."
        )
    return _from_meta_graph(meta, (path, "MetaGraphDef", 0), path.stem, path.stem, options)


def _saved_model(path: Path, options: Options) -> Bundle:
    graphs = _parse(messages.SavedModel, path, "SavedModel").meta_graphs
    tag_sets = [set(graph.meta_info_def.tags) for graph in graphs]
    wanted = set(options.tags or ()) if options.tags is not None else {"serve"}
    if not graphs:
        raise ModelportError(f"{quoted(path)} is damaged: it holds no graph")
    if wanted not in tag_sets and (options.tags is not None or len(graphs) > 1):
        choices = (",".join(sorted(map(str, tags))) for tags in tag_sets)
        raise no_such("set of tags", ",".join(sorted(wanted)), choices)
    index = tag_sets.index(wanted) if wanted in tag_sets else 0
    file, name = (path, "SavedModel", index), path.resolve().parent.name
    return _from_meta_graph(graphs[index], file, "variables/variables", name, options)


def _from_meta_graph(
    meta: Any, file: tuple[Path, str, int], prefix: str, name: str, options: Options
) -> Bundle:
    program = Bundle.of(meta.graph_def, meta.meta_info_def.stripped_op_list.op)
    if stated := meta.meta_info_def.tensorflow_version:
        program.release = ("TensorFlow", stated)
    folder = file[0].parent
    program.name, program.folder, program.file = name, folder, file
    program.signature = _signature(meta, options)
    operations, keys = program.graph.operations.values(), dict[str, str]()
    if any(o.op.startswith(("VarHandleOp", "Variable", "Mutable")) for o in operations):
        program.restorer = meta.saver_def.restore_op_name.removesuffix(":0")
        program.restorer_file, program.checkpoint = (
            meta.saver_def.filename_tensor_name,
            str(folder / prefix),
        )
        keys = link_checkpoint(program, Checkpoint(folder, prefix), program.restorer)
    collections = meta.collection_def
    if INIT_SIGNATURE in meta.signature_def:
        program.initializers += [
            ref_of(t.name)[0] for t in meta.signature_def[INIT_SIGNATURE].outputs.values()
        ]
    for key in _INIT_COLLECTIONS:
        program.initializers += [ref_of(text)[0] for text in collections[key].node_list.value]
    try:
        assets = [
            messages.AssetFileDef.FromString(a.value)
            for a in collections["saved_model_assets"].any_list.value
        ]
        every, trained = (
            {
                ref_of(messages.VariableDef.FromString(raw).variable_name)[0]
                for raw in collections[key].bytes_list.value
            }
            for key in ("variables", "trainable_variables")
        )
    except DecodeError as error:
        raise ModelportError(
            "the graph is damaged: one of its collections cannot be read"
        ) from error
    for asset in (*meta.asset_file_def, *assets):
        program.constants[ref_of(asset.tensor_info.name)[0]] = np.array(
            f"assets/{asset.filename}", object
        )
    program.untrained = every - trained | frozen_variables(meta.object_graph_def.nodes, keys)
    return program


def signatures(path: Path, options: Options) -> list[str]:
    files = (
        [path / name for name in _SAVED_MODEL]
        if path.is_dir()
        else [path] * (path.name in _SAVED_MODEL)
    )
    file = next((file for file in files if file.is_file()), None)
    graphs = (
        _parse(messages.SavedModel, inside(file.parent, file.name), "SavedModel").meta_graphs
        if file
        else []
    )
    tagged = [g for g in graphs if set(g.meta_info_def.tags) == set(options.tags or ["serve"])]
    return _signature_names((tagged or graphs)[0]) if graphs else []


def _signature_names(meta: Any) -> list[str]:
    return sorted(
        name for name in map(str, meta.signature_def) if not name.startswith("__saved_model_")
    )


def _signature(meta: Any, options: Options) -> Signature | None:
    names = _signature_names(meta)
    name = options.signature
    if name is None and not names:
        if meta.object_graph_def.nodes and not options.outputs:
            raise ModelportError(
                "the SavedModel has no signature. Give tf.saved_model.save one with signatures=."
            )
        return None
    if name is None and DEFAULT_SIGNATURE not in names and len(names) > 1:
        raise ModelportError(
            f"the model has several signatures. Choose with --signature: {listing(names)}."
        )
    if name is None:
        name = DEFAULT_SIGNATURE if DEFAULT_SIGNATURE in names else names[0]
    if name not in names:
        raise no_such("signature", name, names)
    definition = meta.signature_def[name]
    shapes = {
        k: shape_of(i.tensor_shape)
        for k, i in definition.inputs.items()
        if i.name and i.HasField("tensor_shape")
    }
    return Signature(_tensors(definition.inputs), _tensors(definition.outputs), shapes)


def _tensors(infos: Any) -> dict[str, Ref]:
    """The tensors by sorted name. A sparse or ragged one has an entry for each of its parts."""
    names = {}
    for key in sorted(infos):
        info = infos[key]
        if info.HasField("coo_sparse"):
            for part in ("indices", "values", "dense_shape"):
                names[f"{key}_{part}"] = getattr(info.coo_sparse, f"{part}_tensor_name")
        elif info.HasField("composite_tensor"):
            names |= {
                f"{key}_{i}": part.name for i, part in enumerate(info.composite_tensor.components)
            }
        else:
            names[key] = info.name
    return {key: ref_of(str(name)) for key, name in names.items()}
