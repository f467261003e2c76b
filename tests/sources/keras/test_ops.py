import keras
import pytest
import tf_keras

from modelport.sources.keras import containers
from tests.sources.keras.helpers import check, check_with_unknown_sizes, model_of, saved
from tests.sources.keras.op_cases import CASES
from tests.support import floats


@pytest.mark.parametrize(("name", "function", "arrays"), CASES, ids=[row[0] for row in CASES])
def test_operation(name, function, arrays, tmp_path):
    k, path = (tf_keras, "m.h5") if name.startswith("tf.") else (keras, "m.keras")
    model = model_of(k, function, arrays, free=() if "Update" in name else (0,))
    source = saved(model, tmp_path / path)
    assert name in {layer.kind for layer in containers.load(source).model.children.values()}
    check(model, arrays, source)
    check_with_unknown_sizes(model, arrays, source)


def test_operations_and_layers_of_one_name_in_h5(tmp_path):
    def build(x):
        y = keras.layers.Add()([x, keras.ops.add(x, 1.0)])
        return keras.layers.Reshape((2, 3))(keras.ops.reshape(y, (-1, 3, 2)))

    arrays = [floats(2, 6)]
    model = model_of(keras, build, arrays)
    check(model, arrays, saved(model, tmp_path / "m.h5"))
