"""Each kind of bad file gets a message that names the cause, in little memory and time."""

import json
import os
import shutil
import zipfile
from pathlib import Path

import h5py
import numpy as np
import onnx
import pytest

from modelport.sources.tensorflow import messages
from tests.fuzz.harness import Seed, attempt, clean_parent

STRIPES = Path(__file__).parents[1] / "examples/stripes"
TFJS = Path(__file__).parent / "sources/tfjs/fixtures/layers-cnn"
LFS = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"0" * 64 + b"\nsize 9000\n"
DEPTH, MILLION = 100_000, 10**6
CASES, HARMLESS = [], []


def refused(message):
    def add(make):
        CASES.append(pytest.param(make, message, id=make.__name__))
        return make

    return add


def harmless(make):
    """A valid model that would exhaust the machine if its constants were computed."""
    HARMLESS.append(make)
    return make


def write(path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def onnx_model(body, functions=""):
    header = '<ir_version: 10, opset_import: ["": 21, "my": 1]>'
    return onnx.parser.parse_model(f"{header} g (float[1] x) => (float[] y) {body} {functions}")


def onnx_file(folder, model):
    model = onnx_model(model) if isinstance(model, str) else model
    return write(folder / "model.onnx", model.SerializeToString())


def onnx_weight(folder, dims=(1,), location=None):
    model = onnx_model("{ y = Add(x, w) }")
    weight = model.graph.initializer.add(name="w", data_type=1, dims=dims)
    if location is None:
        weight.raw_data = bytes(4)
    else:
        weight.data_location = weight.EXTERNAL
        weight.external_data.add(key="location", value=str(location))
    return onnx_file(folder, model)


def tf_graph(folder, *nodes):
    x = 'node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }'
    return Seed(write(folder / "graph.pbtxt", "\n".join([x, *nodes])), {"outputs": "y"})


def tf_node(name, op, *inputs):
    return f'node {{ name: "{name}" op: "{op}" input: {json.dumps(inputs)} }}'


def tf_const(name, dtype, shape, values):
    dims = " ".join(f"dim {{ size: {size} }}" for size in shape)
    tensor = f"tensor {{ dtype: {dtype} tensor_shape {{ {dims} }} {values} }}"
    return f'node {{ name: "{name}" op: "Const" attr {{ key: "value" value {{ {tensor} }} }} }}'


def copy_of(model, folder):
    return Path(shutil.copytree(model, folder / "copy"))


def outside(folder, content=bytes(4)):
    return write(folder.parent / "outside.bin", content)


def zip_bomb(path, *names):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name in names[1:]:
            archive.writestr(name, "{}")
        with archive.open(names[0], "w") as member:
            for _ in range(300):
                member.write(bytes(2**20))
    return path


def keras_h5(folder, fill):
    with h5py.File(folder / "model.h5", "w") as file:
        file.attrs["model_config"] = '{"class_name": "Sequential", "config": {"layers": []}}'
        fill(file)
    return folder / "model.h5"


def tfjs_with(folder, change):
    model = copy_of(TFJS, folder)
    description = json.loads((model / "model.json").read_text())
    change(description["weightsManifest"][0])
    return write(model / "model.json", json.dumps(description))


def lightgbm_file(folder, leaves=3, left="1 -1", features=0):
    return write(
        folder / "model.txt",
        "tree\nversion=v4\nnum_class=1\nnum_tree_per_iteration=1\nlabel_index=0\n"
        f"max_feature_idx={features}\nobjective=regression\nfeature_names=a\nfeature_infos=[0:1]\n\n"
        f"Tree=0\nnum_leaves={leaves}\nnum_cat=0\nsplit_feature=0 0\nthreshold=1 0\n"
        f"decision_type=2 2\nleft_child={left}\nright_child=-2 -3\nleaf_value=1 2 3\n\n"
        "end of trees\n",
    )


LIBSVM = "svm_type one_class\nkernel_type linear\nnr_class 2\ntotal_sv 100\nrho 0\nSV\n"
CAFFE_INPUT = 'input: "x" input_shape { dim: [1, 1, 2, 2] }\n'


# Empty, cut short, or something else


@refused("is empty")
def empty(folder):
    return write(folder / "model.onnx", b"")


@refused("cut short")
def cut_onnx(folder):
    return write(folder / "model.onnx", onnx_weight(folder).read_bytes()[:-9])


@refused("cut short")
def cut_variables(folder):
    model = copy_of(STRIPES, folder)
    os.truncate(model / "variables/variables.data-00000-of-00001", 100)
    return model


@refused("cut short")
def cut_archive(folder):
    return write(folder / "model.keras", b"PK\x03\x04" + bytes(100))


@refused("no format that modelport reads")
def a_picture(folder):
    return write(folder / "model.onnx", b"\x89PNG\r\n\x1a\n" + bytes(100))


@refused("no format that modelport reads")
def blank_lines(folder):
    return write(folder / "model.txt", "\n" * 40_000 + "layer" + " " * 40_000)


@refused("only zeros")
def unfinished_download(folder):
    return write(folder / "model.onnx", bytes(MILLION))


@refused("Git LFS pointer")
def lfs_model(folder):
    return write(folder / "model.onnx", LFS)


@refused("Git LFS pointer")
def lfs_graph(folder):
    return write(copy_of(STRIPES, folder) / "saved_model.pb", LFS).parent


@refused("Git LFS pointer")
def lfs_variables(folder):
    model = copy_of(STRIPES, folder)
    write(model / "variables/variables.data-00000-of-00001", LFS)
    return model


@refused("Git LFS pointer")
def lfs_external_data(folder):
    return onnx_weight(folder, location=write(folder / "weights", LFS).name)


@refused("Git LFS pointer")
def lfs_caffemodel(folder):
    net = write(
        folder / "net.prototxt", CAFFE_INPUT + 'layer { type: "ReLU" bottom: "x" top: "y" }'
    )
    return Seed(net, {"weights": write(folder / "net.caffemodel", LFS)})


@refused("not a regular file")
def a_pipe(folder):
    os.mkfifo(folder / "model.onnx")
    return folder / "model.onnx"


@refused("not a regular file")
def a_pipe_for_weights(folder):
    os.mkfifo(folder / "weights")
    return onnx_weight(folder, location="weights")


@refused("is no integer")
def libsvm_index(folder):
    return write(folder / "model.txt", LIBSVM + "1 nan:1\n" * 100)


# Zip bombs


@refused("would unpack to")
def keras_bomb(folder):
    return zip_bomb(folder / "model.keras", "config.json", "model.weights.h5")


@refused("would unpack to")
def skops_bomb(folder):
    return zip_bomb(folder / "model.skops", "schema.json")


@refused("would unpack to")
def mojo_bomb(folder):
    return zip_bomb(folder / "model.zip", "model.ini")


# Sizes that the file does not hold


@refused("'w'")
def onnx_terabytes(folder):
    return onnx_weight(folder, (MILLION, MILLION))


@refused("ends before 'w' does")
def external_terabytes(folder):
    return onnx_weight(folder, (MILLION, MILLION), write(folder / "weights", bytes(4)).name)


@refused("1000000")
def tensorflow_terabytes(folder):
    w = tf_const("w", "DT_FLOAT", (MILLION, MILLION), "float_val: [1, 2]")
    return tf_graph(folder, w, tf_node("y", "Add", "x", "w"))


@refused("250000000")
def tensorflow_strings(folder):
    return tf_graph(folder, tf_const("y", "DT_STRING", [250 * MILLION], 'string_val: "abcdefgh"'))


@refused("unpacks to")
def hdf5_terabytes(folder):
    return keras_h5(folder, lambda f: f.create_dataset("w", (MILLION, MILLION), "f4", chunks=True))


@refused("reaches beyond")
def tfjs_terabytes(folder):
    return tfjs_with(folder, lambda group: group["weights"][0].update(shape=[MILLION, MILLION]))


@refused("damaged")
def ubjson_terabytes(folder):
    count = (2**40).to_bytes(8, "big")
    return write(folder / "model.ubj", b"{L" + (7).to_bytes(8, "big") + b"learner[$d#L" + count)


@refused("damaged")
def ubjson_nothings(folder):
    count = (2**31).to_bytes(8, "big")
    return write(folder / "model.ubj", b"{L" + (7).to_bytes(8, "big") + b"learner[$Z#L" + count)


@refused("damaged")
def lightgbm_leaves(folder):
    return lightgbm_file(folder, leaves=2**40)


@refused("features")
def lightgbm_features(folder):
    return lightgbm_file(folder, features=2**40)


@refused("support vectors")
def libsvm_terabytes(folder):
    return write(folder / "model.txt", LIBSVM + "1 16000000:1\n" * 100)


# Constants that would fold to terabytes


def onnx_bomb(name, body):
    def make(folder):
        constants = (
            f"<int64[2] big = {{{MILLION}, {MILLION}}}, int64[1] long = {{{MILLION}}},"
            f" int64[4] pads = {{0, 0, {MILLION}, {MILLION}}}, float[1, 1] one = {{1}},"
            " float zero = {0}, float step = {1}, float far = {1e12}, float[2] pair = {0, 1},"
            " int64[1] some = {8000000}, int64[1] first = {0}, int64 depth = {1000000000000}>"
        )
        return onnx_file(folder, f"{constants} {{ {body}\n y = Add(x, c) }}")

    make.__name__ = f"onnx_{name}"
    harmless(make)


_ROW = "r = Expand(one, long)\n t = Transpose(r)\n"
for _name, _body in {
    "fill": "c = ConstantOfShape(big)",
    "tile": "c = Tile(one, big)",
    "expand": "e = Expand(one, big)\n c = Sqrt(e)",
    "range": "c = Range(zero, far, step)",
    "pad": "c = Pad(one, pads)",
    "one_hot": "c = OneHot(first, depth, pair)",
    "resize": "c = Resize(one, , , big)",
    "broadcast": f"{_ROW} c = Mul(r, t)",
    "outer_product": f"{_ROW} c = MatMul(t, r)",
    "sum": f"{_ROW} m = Sub(r, t)\n c = ReduceSum(m)",
    "long_chain": "c0 = Expand(one, some)\n"
    + "".join(f"c{i + 1} = Sqrt(c{i})\n" for i in range(40))
    + "c = Neg(c40)",
    "doubling": "c0 = Identity(one)\n"
    + "".join(f"c{i + 1} = Concat<axis=0>(c{i}, c{i})\n" for i in range(40))
    + "c = Neg(c40)",
}.items():
    onnx_bomb(_name, _body)


@harmless
def tensorflow_fill(folder):
    big = tf_const("big", "DT_INT32", [2], f"int_val: {MILLION}")
    one = tf_const("one", "DT_FLOAT", [], "float_val: 1")
    return tf_graph(
        folder, big, one, tf_node("c", "Fill", "big", "one"), tf_node("y", "Add", "x", "c")
    )


@harmless
def tensorflow_repeated_value(folder):
    constants = [
        tf_const(f"c{i}", "DT_FLOAT", [500 * MILLION], f"float_val: {i}") for i in range(9)
    ]
    return tf_graph(folder, *constants, tf_node("y", "AddN", "x", *(f"c{i}" for i in range(9))))


@refused("would fold to")
def many_middling_constants(folder):
    nodes = "".join(
        f"c{i} = ConstantOfShape<value = float[1] {{{i + 2}}}>(s)\n"
        f"d{i} = Sqrt(c{i})\n x{i + 1} = Mul(x{i}, d{i})\n"
        for i in range(200)
    )
    return onnx_file(
        folder, f"<int64[1] s = {{{MILLION}0}}> {{ x0 = Neg(x)\n {nodes} y = Neg(x200) }}"
    )


# Cycles and nesting


@refused("cycle")
def onnx_cycle(folder):
    return onnx_file(folder, "{ a = Add(x, y)\n y = Neg(a) }")


@refused("itself")
def onnx_recursion(folder):
    function = '<domain: "my", opset_import: ["my": 1]> F (a) => (b) { b = my.F(a) }'
    return onnx_file(folder, onnx_model("{ y = my.F(x) }", function))


@refused("nodes")
def onnx_doubling_calls(folder):
    head = '<domain: "my", opset_import: ["": 21, "my": 1]>'
    functions = f"{head} F0 (a) => (b) {{ b = Neg(a) }}" + "".join(
        f"{head} F{i + 1} (a) => (b) {{ c = my.F{i}(a)\n b = my.F{i}(c) }}" for i in range(30)
    )
    return onnx_file(folder, onnx_model("{ y = my.F30(x) }", functions))


@refused("cycle")
def tensorflow_cycle(folder):
    return tf_graph(folder, tf_node("a", "Add", "x", "y"), tf_node("y", "Neg", "a"))


@refused("damaged")
def lightgbm_cycle(folder):
    return lightgbm_file(folder, left="1 0")


@refused("nested too deeply")
def nested_binary_graph(folder):
    graph = messages.GraphDef()
    attrs = graph.node.add(name="y", op="Neg").attr
    for _ in range(200):
        attrs = attrs["f"].func.attr
    return write(folder / "graph.pb", graph.SerializeToString())


def nested(name, text):
    def make(folder):
        return write(folder / "model", text)

    make.__name__ = f"nested_{name}"
    refused("nested too deeply")(make)


for _key in ("modelTopology", "learner", "oblivious_trees"):
    nested(_key, f'{{"{_key}": {"[" * DEPTH}')
nested("ubjson", b"{L" + (7).to_bytes(8, "big") + b"learner" + b"[" * DEPTH)
nested("text_graph", "node { " + "attr { value { func { " * DEPTH)


@refused("nested too deeply")
def nested_keras(folder):
    write(folder / "model.weights.h5", "")
    return write(folder / "config.json", "[" * DEPTH).parent


# Paths and links that leave the folder


@refused("outside its folder")
def external_data_above(folder):
    return onnx_weight(folder, location=f"../{outside(folder).name}")


@refused("outside its folder")
def external_data_absolute(folder):
    return onnx_weight(folder, location=outside(folder))


@refused("outside its folder")
def external_data_linked(folder):
    (folder / "weights").symlink_to(outside(folder))
    return onnx_weight(folder, location="weights")


@refused("outside its folder")
def shard_above(folder):
    return tfjs_with(folder, lambda group: group.update(paths=[f"../../{outside(folder).name}"]))


@refused("outside its folder")
def variables_linked(folder):
    model = copy_of(STRIPES, folder)
    (model / "variables").symlink_to((model / "variables").rename(folder / "elsewhere"))
    return model


@refused("outside its folder")
def vocabulary_above(folder):
    name = tf_const("file", "DT_STRING", [], f'string_val: "../{outside(folder, "a").name}"')
    return tf_graph(
        folder,
        name,
        'node { name: "table" op: "HashTableV2" attr { key: "key_dtype" value { type: DT_STRING } }'
        ' attr { key: "value_dtype" value { type: DT_INT64 } } }',
        'node { name: "init" op: "InitializeTableFromTextFileV2" input: ["table", "file"]'
        ' attr { key: "key_index" value { i: -2 } } attr { key: "value_index" value { i: -1 } } }',
        tf_const("absent", "DT_INT64", [], "int64_val: -1"),
        tf_node("y", "LookupTableFindV2", "table", "file", "absent"),
    )


@refused("outside its folder")
def package_above(folder):
    outside(folder)
    items = {"itemInfoEntries": {"a": {"path": "../../outside.bin"}}, "rootModelIdentifier": "a"}
    return write(folder / "Manifest.json", json.dumps(items)).parent


@refused("link to another file")
def hdf5_link(folder):
    return keras_h5(folder, lambda f: f.update(w=h5py.ExternalLink(str(outside(folder)), "/w")))


@refused("values in another file")
def hdf5_external_values(folder):
    place = [(str(outside(folder)), 0, 4)]
    return keras_h5(folder, lambda f: f.create_dataset("w", (1,), np.float32, external=place))


@pytest.fixture(scope="module")
def parent():
    with clean_parent() as pool:
        yield pool


@pytest.fixture
def outcome_of(parent, tmp_path):
    def outcome(make, paddle=False):
        (folder := tmp_path / "model").mkdir()
        made = make(folder)
        result = parent.submit(
            attempt, made if isinstance(made, Seed) else Seed(made), paddle
        ).result()
        assert result.peak < 10**9
        result.detail = result.detail.replace(str(tmp_path), "")
        return result

    return outcome


@pytest.mark.parametrize(("make", "message"), CASES)
def test_the_message_names_the_cause(outcome_of, make, message):
    outcome = outcome_of(make)
    assert outcome.verdict == "refused", outcome.detail
    assert message in outcome.detail


@pytest.mark.parametrize("paddle", [False, True], ids=["onnx", "paddle"])
@pytest.mark.parametrize("make", HARMLESS)
def test_a_huge_constant_is_left_to_the_runtime(outcome_of, make, paddle):
    outcome = outcome_of(make, paddle)
    assert outcome.verdict == "converted", outcome.detail
