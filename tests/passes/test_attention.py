import keras
import pytest
import tensorflow as tf
import tf_keras
from onnxruntime.transformers.optimizer import optimize_by_fusion

import modelport
from tests.support import assert_same, floats, run


@pytest.mark.parametrize("package", [keras, tf_keras], ids=["keras3", "keras2"])
def test_the_runtimes_optimiser_fuses_traced_attention(package):
    layers, x = package.layers, package.Input((5, 12))
    y = layers.LayerNormalization()(x)
    model = package.Model(x, layers.LayerNormalization()(y + layers.MultiHeadAttention(4, 3)(y, y)))
    model.set_weights([floats(*w.shape, seed=i) / 2 for i, w in enumerate(model.get_weights())])
    function = tf.function(lambda x: model(x), input_signature=[tf.TensorSpec([None, 5, 12])])
    converted, data = modelport.convert(function), floats(2, 5, 12)
    assert_same(run(converted, data), [model(data)])
    fused = optimize_by_fusion(converted.to_onnx(), "bert", num_heads=4, hidden_size=12).model
    assert "Attention" in [node.op_type for node in fused.graph.node]
