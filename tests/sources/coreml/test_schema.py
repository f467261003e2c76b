"""The tables of fields, against coremltools' own descriptors."""

import pytest

import modelport
from modelport import ModelportError
from modelport.ir.registry import registry
from modelport.sources.coreml.schema import model_class
from tests.sources.coreml.models import array, ct, layer, network, spec


def oneofs(message):
    return sorted(sorted(field.name for field in oneof.fields) for oneof in message.oneofs)


def test_the_tables_state_every_field_as_coremltools_does():
    pairs = [(model_class().DESCRIPTOR, ct.proto.Model_pb2.Model.DESCRIPTOR)]
    for ours, theirs in pairs:
        assert ours.fields_by_name.keys() == theirs.fields_by_name.keys(), theirs.name
        assert oneofs(ours) == oneofs(theirs)
        for field in theirs.fields:
            own = ours.fields_by_name[field.name]
            assert (own.number, own.is_repeated) == (field.number, field.is_repeated)
            if own.type == own.TYPE_BYTES and (field.message_type or field.is_packed):
                continue
            assert own.type == field.type, field.full_name
            if field.enum_type:
                values = [[(v.name, v.number) for v in f.enum_type.values] for f in (own, field)]
                assert values[0] == values[1]
            elif field.message_type and (own.message_type, field.message_type) not in pairs:
                pairs.append((own.message_type, field.message_type))
    assert len(pairs) > 250


def test_every_field_reaches_the_function_of_its_layer_or_model():
    root = model_class().DESCRIPTOR
    layers = root.fields_by_name["neuralNetwork"].message_type.fields_by_name["layers"].message_type
    for field in (*layers.oneofs[0].fields, *root.oneofs[0].fields):
        operator = registry("coreml").find(field.name)
        if operator and not operator.takes_any_keyword:
            taken = operator.keywords.keys() | operator.harmless
            assert set(field.message_type.fields_by_name) <= taken, field.name


def test_a_field_a_value_or_a_layer_from_the_future_is_refused():
    layers = [
        layer("clip", {}, "x", "a"),
        layer("gelu", {"mode": 7}, "a", "b"),
        layer("copy", {}, "b"),
    ]
    model = network(layers, [array("x", [2])])
    first, _, last = model.neuralNetwork.layers
    first.clip.MergeFromString(b"\x48\x01")
    last.ClearField("copy")
    last.MergeFromString(b"\x82\x7d\x00")
    with pytest.raises(ModelportError) as error:
        modelport.convert(model)
    for expected in ("'clip_a': its field number 9", "'gelu_b': its field number 1", "number 2000"):
        assert expected in str(error.value)


def test_an_unknown_field_of_a_tree_is_refused():
    trees = {
        "treeEnsemble": {"numPredictionDimensions": 1, "nodes": [{"nodeBehavior": "LeafNode"}]}
    }
    model = spec("treeEnsembleRegressor", trees, [array("x", [2])], [array("y", [1])])
    model.treeEnsembleRegressor.treeEnsemble.nodes[0].MergeFromString(b"\x48\x01")
    with pytest.raises(ModelportError, match="TreeNode: its field number 9"):
        modelport.convert(model)
