"""Operators that need a saved model: variables, tables, queues and iterators.

Each check returns the operators of its graph.
"""

import struct
import unicodedata

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

import modelport
from tests.sources.tensorflow.harness import operators_in, session_of, texts, v1
from tests.support import assert_same, floats, run

CHECKS = []


def covers(names):
    def register(check):
        check.operators = set(names.split())
        CHECKS.append(check)
        return check

    return register


def saved(module, function, folder, **options):
    tf.saved_model.save(module, folder, function)
    graph_def = (
        SavedModel.FromString((folder / "saved_model.pb").read_bytes()).meta_graphs[0].graph_def
    )
    return modelport.convert(folder, **options), operators_in(graph_def)


@covers(
    "VarHandleOp ReadVariableOp AssignVariableOp AssignAddVariableOp AssignSubVariableOp "
    "ResourceScatterUpdate ResourceScatterAdd ResourceScatterSub ResourceScatterNdUpdate "
    "ResourceScatterNdAdd ResourceGather ResourceGatherNd VariableShape VarIsInitializedOp "
    "DisableCopyOnRead"
)
def written_variables(folder):
    module, start = tf.Module(), floats(4, 3)
    module.total, module.count = tf.Variable(start, name="total"), tf.Variable(0, name="count")

    @tf.function(input_signature=[tf.TensorSpec([3])])
    def serve(x):
        total, before = module.total, module.total + 0
        total.assign(total * 0.5)
        for _ in tf.range(module.count + 1):
            total.assign_add(tf.stack([x] * 4))
        if module.count > 0:
            total.assign_sub(before)
        total.scatter_update(tf.IndexedSlices([x], [1]))
        total.scatter_add(tf.IndexedSlices([x, x], [0, 0]))
        total.scatter_sub(tf.IndexedSlices(1.5, [2]))
        total.scatter_nd_update([[3, 0]], [7.0])
        total.scatter_nd_add([[3]], [x])
        module.count.assign_add(1)
        facts = (
            tf.raw_ops.VariableShape(input=total.handle),
            tf.raw_ops.VarIsInitializedOp(resource=total.handle),
        )
        return dict(
            zip(
                "abcde",
                (before, tf.gather(total, [2, 0]), total.gather_nd([[3, 1]]), *facts),
                strict=True,
            )
        )

    model, names = saved(module, serve, folder)
    state = {"total": start, "count": np.int32(0)}
    for seed in range(3):
        got = dict(
            zip(
                (y.name for y in model.outputs),
                run(model, x=floats(3, seed=seed), **state),
                strict=True,
            )
        )
        assert_same([got[key] for key in "abcde"], list(serve(floats(3, seed=seed)).values()))
        state = {name: got[f"{name}_out"] for name in state}
    assert_same(state["total"], module.total)
    assert any("'total_out'" in note for note in model.save(folder / "model.onnx").notes)
    return names


@covers("VariableV2 Variable Assign AssignAdd AssignSub ScatterUpdate ScatterAdd PlaceholderV2")
def reference_variables(folder):
    with tf.Graph().as_default(), v1.Session() as session:
        x = v1.placeholder(tf.float32, [2], "x")
        kept, total = (
            v1.Variable(floats(2, seed=s), name=n, use_resource=False)
            for s, n in enumerate(["kept", "total"])
        )
        changed = v1.assign_sub(v1.assign_add(v1.assign(total, x * kept), x), kept)
        y = tf.identity(v1.scatter_add(v1.scatter_update(changed, [0], [3.0]), [1, 1], x), "y")
        session.run(v1.global_variables_initializer())
        saver = v1.train.Saver()
        saver.save(session, str(folder / "model"), write_meta_graph=False)
        want, meta = session.run(y, {x: floats(2)}), saver.export_meta_graph()
    for node in meta.graph_def.node:  # the spellings of older releases
        node.op = {"kept": "Variable", "x": "PlaceholderV2"}.get(node.name, node.op)
    (folder / "model.meta").write_bytes(meta.SerializeToString())
    model = modelport.convert(folder / "model.meta", outputs=["y"])
    assert_same(run(model, floats(2), floats(2, seed=1)), [want, want])
    return operators_in(meta.graph_def)


@covers("InitializeTableFromTextFileV2 MutableHashTableV2 MutableHashTableOfTensorsV2")
def saved_tables(folder):
    (folder / "words.txt").write_bytes("a,5\r\né,7\r\nunread,1\r\n".encode())
    module = tf.Module()
    initializer = tf.lookup.TextFileInitializer(
        str(folder / "words.txt"), tf.string, 0, tf.int64, 1, 2, ","
    )
    module.from_file = tf.lookup.StaticHashTable(initializer, -1)
    module.names = tf.lookup.experimental.MutableHashTable(tf.int64, tf.string, "?")
    module.rows = tf.lookup.experimental.MutableHashTable(tf.string, tf.float32, [9.0, 8.0])
    module.names.insert(np.int64([7, 5]), ["seven", "five"])
    module.rows.insert(["é"], [[1.0, 2.0]])

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string)])
    def serve(x):
        return module.names.lookup(module.from_file.lookup(x)), module.rows.lookup(x)

    (model, names), words = saved(module, serve, folder / "saved"), texts("é", "a", "unread")
    for converted in (model, modelport.convert(serve)):
        assert_same(run(converted, words), [y.numpy() for y in serve(words)])
    return names


@covers(
    "IteratorV2 IteratorGetNext FIFOQueueV2 QueueDequeueV2 QueueDequeueManyV2 QueueDequeueUpToV2"
)
def input_pipelines(folder):
    with tf.Graph().as_default() as graph:
        rows, _ = v1.data.make_initializable_iterator(
            tf.data.Dataset.from_tensors((floats(3), 1))
        ).get_next()
        queue = tf.queue.FIFOQueue(9, [tf.float32], [[3]])
        tf.identity(rows + queue.dequeue() + queue.dequeue_many(2) * queue.dequeue_up_to(2), "y")
    model = modelport.convert(graph.as_graph_def(), outputs=["y"])
    assert [len(x.shape) for x in model.inputs] == [1, 1, 2, 2]
    a, b, c = floats(3), floats(3, seed=1), floats(2, 3)
    assert_same(run(model, a, b, c, -c), [a + b - c * c])
    return operators_in(graph.as_graph_def())


RECORDS = [
    {"age": [31.0], "city": ["Köln"], "tags": ["a", "", "é"], "ids": [4, -1, 9]},
    {"age": [7.5], "city": ["Oslo"], "tags": [], "ids": [2]},
]
FEATURES = {
    "age": np.float32([[31], [7.5]]),
    "city": texts("Köln", "Oslo")[:, None],
    "tags": texts("a", "", "é", "", "", "", "", "").reshape(2, 4),
    "ids": np.int64([[4, -1, 9], [2, -1, -1]]),
}


def serialized(record):
    example = tf.train.Example()
    for key, values in record.items():
        feature = example.features.feature[key]
        if key in ("age", "ids"):
            (feature.float_list if key == "age" else feature.int64_list).value.extend(values)
        else:
            feature.bytes_list.value.extend(text.encode() for text in values)
    return example.SerializeToString()


@covers("ParseExampleV2")
def feature_columns_of_records(folder):
    import tf_keras

    fc = tf.feature_column
    age, tags = fc.numeric_column("age"), fc.categorical_column_with_hash_bucket("tags", 11)
    ids = fc.categorical_column_with_vocabulary_list("ids", [9, 2], num_oov_buckets=3)
    crossed = fc.crossed_column([fc.bucketized_column(age, [18]), "tags"], 13)
    columns = [age, fc.embedding_column(tags, 3), *map(fc.indicator_column, (ids, crossed))]
    spec = fc.make_parse_example_spec(columns) | {"city": tf.io.RaggedFeature(tf.string)}
    layer = tf_keras.layers.DenseFeatures(columns)

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string)], autograph=False)
    def serve(records):
        features = tf.io.parse_example(records, spec)
        return {"cities": features.pop("city").to_tensor(), "dense": layer(features)}

    want = serve(list(map(serialized, RECORDS)))
    model = modelport.convert(serve)
    assert {x.name for x in model.inputs} == set(FEATURES)
    assert_same(run(model, **FEATURES), [want["cities"].numpy(), want["dense"].numpy()])
    model.save(folder / "model.onnx")
    np.savez(
        folder / "data.npz",
        **{k: x.astype(str) if x.dtype == object else x for k, x in FEATURES.items()},
    )
    assert modelport.verify(serve, folder / "model.onnx", data=folder / "data.npz").passed
    return operators_in(serve.get_concrete_function().graph.as_graph_def())


@covers("ParseSequenceExampleV2")
def records_of_sequences(folder):
    context = {"age": tf.io.FixedLenFeature([1], tf.float32), "ids": tf.io.VarLenFeature(tf.int64)}
    lists = {
        "places": tf.io.FixedLenSequenceFeature([2], tf.float32),
        "tags": tf.io.VarLenFeature(tf.string),
        "ids": tf.io.RaggedFeature(tf.int64),
    }
    given = {
        "places": floats(2, 4, 2),
        "places_length": np.int64([3, 1]),
        "tags": np.stack([FEATURES["tags"]] * 2).astype(str),
        "tags_length": np.int64([2, 0]),
        "ids_feature": np.stack([FEATURES["ids"]] * 2),
        "ids_length": np.int64([1, 2]),
        "ids": FEATURES["ids"],
        "age": FEATURES["age"],
    }
    for shape, parse, data in (
        ([None], tf.io.parse_sequence_example, given),
        ([], tf.io.parse_single_sequence_example, {key: x[0] for key, x in given.items()}),
    ):

        @tf.function(input_signature=[tf.TensorSpec(shape, tf.string)], autograph=False)
        def serve(records, parse=parse):
            return tf.nest.flatten(parse(records, context, lists), expand_composites=True)

        modelport.convert(serve).save(folder / "model.onnx")
        np.savez(folder / "data.npz", **data)
        assert modelport.verify(serve, folder / "model.onnx", data=folder / "data.npz").passed
    return operators_in(serve.get_concrete_function().graph.as_graph_def())


@covers("ParseExample ParseSingleExample")
def records_of_tensorflow_1(folder):
    names = set()
    for is_single in (False, True):
        settings = {
            "sparse_keys": ["ids"],
            "sparse_types": [tf.int64],
            "dense_keys": ["age"],
            "dense_defaults": [[0.0]],
            "dense_shapes": [[1]],
        }
        records = np.array(list(map(serialized, RECORDS)), object)
        row = 0 if is_single else slice(None)
        with tf.Graph().as_default() as graph, v1.Session() as session:
            x = v1.placeholder(tf.string, [] if is_single else [None])
            if is_single:
                parsed = tf.raw_ops.ParseSingleExample(serialized=x, num_sparse=1, **settings)
            else:
                parsed = tf.raw_ops.ParseExample(serialized=x, names=[], **settings)
            results = [tf.identity(y) for y in tf.nest.flatten(parsed)]
            want = session.run(results, {x: records[row]})
        model = modelport.convert(graph.as_graph_def(), outputs=[y.name for y in results])
        assert_same(run(model, ids=FEATURES["ids"][row], age=FEATURES["age"][row]), want)
        names |= operators_in(graph.as_graph_def())
    return names


def sentence_model(pieces):
    """SentencePiece's own format: each piece with its score and its kind."""
    kinds, model = {"<unk>": 2, "<s>": 3, "</s>": 3}, b""
    for index, text in enumerate(pieces):
        piece = b"\n%c%b\x15%b" % (len(text.encode()), text.encode(), struct.pack("<f", -index))
        model += b"\n%c%b\x18%c" % (len(piece) + 2, piece, kinds.get(text, 1))
    return model


@covers(
    "TFText>WhitespaceTokenizeWithOffsetsV2 RegexSplitWithOffsets WordpieceTokenizeWithOffsets "
    "SentencepieceOp SentencepieceTokenizeOp"
)
def tokenizers(folder):
    text = pytest.importorskip("tensorflow_text")
    pieces = ["[UNK]", "un", "u", "##n", "##é", "##able", "##ab", "able", "!", "日", "a", "##a"]
    numbers = np.arange(len(pieces))
    module = tf.Module()
    module.table = tf.lookup.StaticVocabularyTable(
        tf.lookup.KeyValueTensorInitializer(pieces, numbers), 1
    )
    model = sentence_model(["<unk>", "<s>", "</s>", "▁un", "able", *"▁aébleun"])
    module.sentences = text.SentencepieceTokenizer(model, add_eos=True)
    bert = text.BertTokenizer(module.table, max_bytes_per_word=9)
    uncased = text.BertTokenizer(module.table, lower_case=True)
    plain = text.WordpieceTokenizer(
        module.table, token_out_type=tf.string, unknown_token=None, max_chars_per_token=2
    )

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string)], autograph=False)
    def serve(x):
        cuts = [cut.tokenize_with_offsets(x) for cut in (text.WhitespaceTokenizer(), bert, plain)]
        results = [[(y.flat_values, y.row_splits) for y in cut] for cut in cuts]
        results += [module.sentences.tokenize(x), uncased.tokenize(x)]
        results = tf.nest.flatten(results, expand_composites=True)
        return {f"y{index:02}": y for index, y in enumerate(results)}

    model, names = saved(module, serve, folder, extra_opset="ai.onnx.contrib")
    session = session_of(model)
    sentences = texts(" unable!! unéab \u3000a\t\n", "", "unx 日本able", "a" * 10, "unab", "ÜNäble")
    for x in (sentences, texts("")):
        assert_same(run(session, x), [y.numpy() for y in serve(x).values()])
    with pytest.raises(Exception, match="out of data bounds"):
        run(session, texts("un\u3000able"))
    return names


@covers("TFText>NgramsStringJoin TFText>RoundRobinTrim")
def pairs_and_trimming(folder):
    text = pytest.importorskip("tensorflow_text")

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string)], autograph=False)
    def serve(x):
        words = tf.strings.split(x)
        results = text.RoundRobinTrimmer(5).trim([words, words[::-1], words[:, 1:]])
        for rows in (words, words.to_tensor()):
            results.append(text.ngrams(rows, 2, reduction_type=text.Reduction.STRING_JOIN))
        return tf.nest.flatten(results, expand_composites=True)

    x = texts("a b c d", "", "e", "f g h i j k")
    assert_same(run(modelport.convert(serve), x), [y.numpy() for y in serve(x)])
    return operators_in(serve.get_concrete_function().graph.as_graph_def())


@covers("CaseFoldUTF8 NormalizeUTF8")
def normal_forms(folder):
    text = pytest.importorskip("tensorflow_text")

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string)], autograph=False)
    def serve(x):
        forms = [text.normalize_utf8(x, form) for form in ("NFC", "nfd", "NFKC", "NFKD")]
        return [text.case_fold_utf8(x), *forms]

    letters = [c for c in map(chr, range(0x30000)) if unicodedata.category(c) not in ("Cn", "Cs")]
    changed = [c for c in letters if unicodedata.normalize("NFKD", c.casefold()) != c]
    invisible = [
        c for c in letters if unicodedata.category(c) in ("Cf", "Mn") or "\u1100" <= c < "\u3200"
    ]
    joining = [
        *"aAsαΑ<ΣßǅİᾳͅI\u1100\u1161\u11a8가\u0cc6\u0cc2\u0cd5\xad\u0301\u0323\u0307\u0308\u0338"
    ]
    words = ["".join(word) for word in np.random.default_rng(0).choice(joining, (3000, 6))]
    session = session_of(modelport.convert(serve))
    for x in (texts(*changed, *invisible, *words, "", "Plain"), texts("Plain", ""), texts()):
        assert_same(run(session, x), [y.numpy() for y in serve(x)])
    with pytest.raises(Exception, match="out of data bounds"):
        run(session, texts("\u0378"))
    return operators_in(serve.get_concrete_function().graph.as_graph_def())


@covers("RngReadAndSkip")
def random_generator(folder):
    module, state = tf.Module(), np.int64([-300, 4, 9])  # the counter's lower half runs over
    module.generator = tf.random.Generator.from_state(state, "philox")
    serve = tf.function(lambda x: x + module.generator.normal([3]), autograph=False)
    model, names = saved(module, serve.get_concrete_function(tf.TensorSpec([3])), folder)
    for _ in range(2):
        y, state = run(model, floats(3), state)
        assert_same([y, state], [serve(floats(3)).numpy(), module.generator.state.numpy()])
    return names


@covers("XlaCallModule")
def variable_that_jax_hands_back(folder):
    import jax
    from jax.experimental import jax2tf

    def function(w, x):
        return jax.nn.softmax(x @ w), w

    module, weights, x = tf.Module(), floats(4, 3), floats(2, 4)
    module.w = tf.Variable(weights)

    @tf.function(input_signature=[tf.TensorSpec([None, 4])], autograph=False)
    def serve(x):
        converted = jax2tf.convert(function, polymorphic_shapes=[None, "b, 4"], with_gradient=False)
        y, same = converted(module.w, x)
        module.w.assign(same)
        return y

    model, operators = saved(module, serve, folder)
    assert [node.op_type for node in model.to_onnx().graph.node] == ["MatMul", "Softmax"]
    assert_same(run(model, x), [np.asarray(function(weights, x)[0])])
    return operators
