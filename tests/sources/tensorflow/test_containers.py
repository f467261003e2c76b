import shutil

import numpy as np
import pytest
import tensorflow as tf
from google.protobuf import text_format
from hypothesis import given
from hypothesis import strategies as st
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

import modelport
from modelport import ModelportError, UnsupportedError
from modelport.ir.tensors import to_array
from modelport.sources.tensorflow.checkpoint import Checkpoint
from tests.sources.tensorflow.harness import texts, v1
from tests.support import assert_same, floats, operators, proto_of, run

X, W = floats(2, 4), floats(4, 300)


class Net(tf.Module):
    def __init__(self):
        self.weights = {"a/b.c": tf.Variable(W, name="kernel")}
        self.shift = tf.Variable(floats(300), name="shift", trainable=False)

    @tf.function(input_signature=[tf.TensorSpec([None, 4], name="x")])
    def __call__(self, x):
        hidden = tf.nn.relu(x @ self.weights["a/b.c"], "hidden")
        return {"z": hidden + self.shift, "a": tf.reduce_sum(hidden, 1)}

    @tf.function(input_signature=[tf.TensorSpec([], name="gain")])
    def scaled(self, gain):
        return self.shift * gain


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    net, folder = Net(), tmp_path_factory.mktemp("saved")
    tf.saved_model.save(net, folder, {"serving_default": net.__call__, "scaled": net.scaled})
    return folder


@pytest.fixture
def copy(saved, tmp_path):
    return shutil.copytree(saved, tmp_path / "copy")


def expected():
    results = Net()(X)
    return [results["a"], results["z"]]


def frozen():
    with tf.Graph().as_default() as graph:
        x = v1.placeholder(tf.float32, [None, 4], "x")
        tf.identity(
            tf.nn.relu(x @ W, "hidden") + v1.placeholder_with_default(1.0, [], "shift"), "y"
        )
    return graph.as_graph_def()


def test_signature_names_are_sorted_and_weights_keep_theirs(saved):
    model = modelport.convert(saved)
    assert [(p.name, p.shape) for p in model.outputs] == [
        ("a", ("x_dim0",)),
        ("z", ("x_dim0", 300)),
    ]
    assert {"kernel", "shift"} <= {t.name for t in proto_of(model).graph.initializer}
    assert {
        n: v.meta.get("kind") for n, v in model._program.graph.initializers.items() if v.meta
    } == {"kernel": "parameter", "shift": "buffer"}
    assert_same(run(model, X), expected())
    assert_same(
        run(modelport.convert(saved / "saved_model.pb", signature="scaled"), np.float32(2)),
        [floats(300) * 2],
    )


def test_the_same_input_gives_the_same_bytes(saved, tmp_path):
    for name in "ab":
        modelport.convert(saved).save(tmp_path / name)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


def test_a_saved_model_as_text(copy):
    proto = SavedModel.FromString((copy / "saved_model.pb").read_bytes())
    (copy / "saved_model.pb").unlink()
    (copy / "saved_model.pbtxt").write_text(text_format.MessageToString(proto))
    assert_same(run(modelport.convert(copy), X), expected())


def test_cutting_inside_a_function(saved):
    hidden = np.maximum(X @ W, 0)
    assert_same(run(modelport.convert(saved, outputs="hidden"), X), [hidden])
    tail = modelport.convert(saved, inputs="hidden:0[2,-1]", outputs="z")
    assert [(p.name, p.shape) for p in tail.inputs] == [("hidden:0", (2, 300))]
    assert_same(run(tail, hidden), expected()[1:])


def test_pinning_and_renaming(saved):
    model = modelport.convert(saved, inputs={"x": ["N", 4]}, rename="x=features,a=z,z=a")
    assert [(p.name, p.shape) for p in (*model.inputs, *model.outputs)] == [
        ("features", ("N", 4)),
        ("z", ("N",)),
        ("a", ("N", 300)),
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"signature": "serve"},
            "no signature named 'serve'. The choices are 'scaled', 'serving_default'",
        ),
        ({"tags": "train"}, "no set of tags named 'train'. The choices are 'serve'"),
        ({"outputs": "hiden"}, "'hidden:0'.*The outputs are 'a', 'z'"),
        ({"inputs": "x[2,5]"}, r"has the shape \[-1,4\], so it cannot be \[2,5\]"),
        ({"inputs": "x[2,"}, "Write it as name"),
        ({"rename": "y=x"}, "no input or output named 'y'"),
        ({"rename": "a=z"}, "two inputs or outputs would be named 'z'"),
        ({"weights": "w"}, "--weights has no meaning for TensorFlow"),
    ],
)
def test_wrong_options_are_told_with_the_choices(saved, options, message):
    with pytest.raises(ModelportError, match=message):
        modelport.convert(saved, **options)


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("saved_model.pb", lambda data: data[:999], "saved_model.pb' is damaged or cut short"),
        ("variables/variables.index", lambda data: data[:-9], "index' is damaged or cut short"),
        ("variables/variables.index", None, "needs 'variables/variables.index', which is missing"),
        ("variables/variables.data-00000-of-00001", None, "data-00000-of-00001', which is missing"),
        ("variables/variables.data-00000-of-00001", lambda data: data[:2000], "it ends before"),
        (
            "variables/variables.data-00000-of-00001",
            lambda d: d[:3000] + b"????" + d[3004:],
            "checksum of .* is wrong",
        ),
    ],
)
def test_damage_is_named_and_leaves_no_output(copy, tmp_path, name, damage, message):
    path = copy / name
    path.write_bytes(damage(path.read_bytes())) if damage else path.unlink()
    with pytest.raises(ModelportError, match=message):
        modelport.convert(copy).save(tmp_path / "model.onnx")
    assert [p.name for p in tmp_path.iterdir()] == ["copy"]


def test_a_link_out_of_the_folder_is_refused(copy, saved):
    (copy / "variables/variables.index").unlink()
    (copy / "variables/variables.index").symlink_to(saved / "variables/variables.index")
    with pytest.raises(ModelportError, match="leads outside its folder"):
        modelport.convert(copy)


def test_the_source_is_never_overwritten(copy):
    with pytest.raises(ModelportError, match="would overwrite the source"):
        modelport.convert(copy).save(copy / "saved_model.pb")


@pytest.mark.parametrize(
    "encode",
    [
        lambda t: t.encode(),
        lambda t: ("\ufeff# by hand\n" + t).replace("\n", "\r\n").encode(),
        None,
    ],
)
def test_a_frozen_graph_has_its_ends_found(tmp_path, encode):
    graph_def = frozen()
    (tmp_path / "model").write_bytes(
        encode(str(graph_def)) if encode else graph_def.SerializeToString()
    )
    model = modelport.convert(tmp_path / "model")
    assert [p.name for p in (*model.inputs, *model.outputs)] == ["x:0", "y:0"]
    assert_same(run(model, X), [np.maximum(X @ W, 0) + 1])


def test_a_default_becomes_an_input_when_it_is_named():
    model = modelport.convert(frozen(), inputs="shift")
    assert_same(run(model, np.float32(5), X), [np.maximum(X @ W, 0) + 5])


@pytest.mark.parametrize("use_resource", [False, True])
def test_tensorflow_1_with_partitions_shards_and_tags(tmp_path, use_resource):
    config = v1.ConfigProto(device_count={"CPU": 2})
    for step in (1, 2):
        (tmp_path / f"run/model-{step}_temp").mkdir(parents=True)
    with tf.Graph().as_default(), v1.Session(config=config) as session:
        x = v1.placeholder(tf.float32, [None, 4], "x")
        w = v1.get_variable(
            "w", [4, 300], partitioner=v1.fixed_size_partitioner(3, 1), use_resource=use_resource
        )
        with tf.device("/cpu:1"):
            y = tf.add(x @ w, v1.Variable(floats(300), use_resource=use_resource), "y")
        v1.train.GradientDescentOptimizer(0.1).minimize(tf.reduce_sum(y))
        session.run(v1.global_variables_initializer())
        want, saver = session.run(y, {x: X}), v1.train.Saver(sharded=True)
        for step in (1, 2):
            prefix = saver.save(session, str(tmp_path / "run/model"), step)
        builder = v1.saved_model.Builder(str(tmp_path / "saved"))
        signature = {"predict": v1.saved_model.predict_signature_def({"in": x}, {"out": y})}
        builder.add_meta_graph_and_variables(session, ["train"])
        builder.add_meta_graph(["serve", "gpu"], signature)
        builder.save()
    assert len(list(tmp_path.glob("run/model-2.data-*"))) == 2
    for source in (tmp_path / "run", prefix, f"{prefix}.meta", f"{prefix}.index"):
        assert_same(run(modelport.convert(source, outputs="y"), X), [want])
    assert_same(run(modelport.convert(tmp_path / "saved", tags="gpu,serve"), **{"in": X}), [want])
    with pytest.raises(ModelportError, match=r"training graph.*--outputs"):
        modelport.convert(prefix)
    with pytest.raises(ModelportError, match="choices are 'train', 'gpu,serve'"):
        modelport.convert(tmp_path / "saved")


def test_a_checkpoint_without_a_graph(tmp_path):
    prefix = tf.train.Checkpoint(net=Net()).save(str(tmp_path / "weights"))
    for source in (tmp_path, prefix):
        with pytest.raises(ModelportError, match="holds only weights"):
            modelport.convert(source)


names = st.text("ab/é_", min_size=1, max_size=30)
arrays = st.sampled_from(
    [
        floats(),
        floats(0, 2),
        floats(70, 3),
        np.int8([1, -2]),
        np.array([True]),
        texts("", "é" * 200),
    ]
)


@given(st.dictionaries(names, arrays, min_size=1, max_size=40))
def test_checkpoints_read_back(tmp_path_factory, content):
    folder = tmp_path_factory.mktemp("checkpoint")
    values = [tf.constant(value) for value in content.values()]
    tf.raw_ops.SaveV2(
        prefix=str(folder / "c"),
        tensor_names=list(content),
        shape_and_slices=[""] * len(content),
        tensors=values,
    )
    checkpoint = Checkpoint(folder, "c")
    assert_same([to_array(checkpoint.tensor(key)) for key in content], list(content.values()))


def test_live_functions_and_modules():
    net, offset = Net(), tf.constant(floats(4))
    for source in (net, net.__call__, net.__call__.get_concrete_function()):
        assert_same(run(modelport.convert(source), x=X), expected())
    assert [p.name for p in modelport.convert(net, signature="scaled").inputs] == ["gain"]
    untyped = tf.function(lambda x, y: (x + offset, y))
    assert_same(
        run(modelport.convert(untyped, sample=[X[:1], 3]), X, np.int32(7)),
        [X + floats(4), np.int32(7)],
    )
    with pytest.raises(ModelportError, match="input_signature"):
        modelport.convert(untyped)


def test_every_unsupported_operator_is_listed_at_once():
    @tf.function(input_signature=[tf.TensorSpec([3, 3])])
    def odd(x):
        y = tf.math.zeta(x, x, "first")
        return tf.cond(
            y[0, 0] > 0,
            lambda: tf.linalg.sqrtm(y, "second"),
            lambda: tf.math.polygamma(x, x, name="third"),
        )

    with pytest.raises(UnsupportedError, match="--custom-ops") as caught:
        modelport.convert(odd)
    found = [(r.operator, r.layer.rpartition("/")[2]) for r in caught.value.refusals]
    assert found == [("Zeta", "first"), ("MatrixSquareRoot", "second"), ("Polygamma", "third")]


def test_an_unknown_attribute_is_refused():
    graph_def = frozen()
    next(node for node in graph_def.node if node.op == "Relu").attr["novel"].b = True
    with pytest.raises(
        UnsupportedError, match="Relu at 'hidden': the attribute 'novel' is not supported"
    ):
        modelport.convert(graph_def)


def test_custom_operators_pass_through_with_their_attributes():
    @tf.function(input_signature=[tf.TensorSpec([3, 3])])
    def odd(x):
        return tf.linalg.svd(x, full_matrices=True)[2] + 1

    proto = proto_of(modelport.convert(odd, custom_ops="Svd:my.kernels"))
    [node] = [node for node in proto.graph.node if node.domain == "my.kernels"]
    assert {a.name: a.i for a in node.attribute} == {"T": 1, "compute_uv": 1, "full_matrices": 1}
    assert proto.graph.node[-1].input[0] == node.output[2]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            'node { name: "a" op: "Relu" input: "b" } node { name: "b" op: "Relu" input: "a" }',
            "part of a cycle",
        ),
        ('node { name: "a" op: "Relu" input: "gone" }', "refers to 'gone'"),
        ('node { name: "a" op: "Relu"\n input "b" }', "line 2"),
        (
            'node { name: "a" op: "Const" attr { key: "value" value { tensor { '
            "dtype: DT_FLOAT tensor_shape { dim { size: 1000000000000 } } } } } }",
            "the limit is 2 GB",
        ),
        (
            'node { name: "a" op: "f" } library { function { '
            'signature { name: "f" output_arg { name: "y" } } '
            'node_def { name: "n" op: "f" } ret { key: "y" value: "n:y:0" } } }',
            "calls itself",
        ),
    ],
)
def test_broken_graphs(tmp_path, text, message):
    (tmp_path / "graph.pbtxt").write_text(text)
    with pytest.raises(ModelportError, match=message):
        modelport.convert(tmp_path / "graph.pbtxt", outputs="a")


def test_a_long_chain_needs_no_recursion():
    graph_def = frozen()
    for index in range(3000):
        graph_def.node.add(name=f"n{index}", op="Sin", input=[graph_def.node[-1].name])
    assert operators(modelport.convert(graph_def))["Sin"] == 3000


def test_the_seed_of_a_dropout_that_is_off_is_no_state(tmp_path):
    import keras

    model = keras.Sequential([keras.Input((3, 2), name="x"), keras.layers.GRU(2, dropout=0.5)])
    model.export(tmp_path, verbose=False)
    converted = modelport.convert(tmp_path)
    assert_same(run(converted, x=floats(2, 3, 2)), [model(floats(2, 3, 2))])
