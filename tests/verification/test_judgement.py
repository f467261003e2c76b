"""What counts as agreement, and what counts as evidence."""

import numpy as np
import onnx
import pandas as pd
import pytest
from onnx import numpy_helper, parser
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import modelport
from modelport.verification import inputs
from tests.support import floats
from tests.targets.onnx.precision.networks import IMAGES, TOKENS, cnn, transformer

W = floats(4, 4)


@pytest.fixture
def verify(tmp_path):
    """Verifies one small graph against another, which has other nodes or another `w`."""

    def save(name, body, w, ports):
        text = f'<ir_version: 8, opset_import: ["": 17]> g {ports} {{ {body} }}'
        model = parser.parse_model(text)
        model.graph.initializer.append(numpy_helper.from_array(w, "w"))
        onnx.save(model, tmp_path / name)
        return tmp_path / name

    def verify(body, w=W, *, other=None, other_w=None, ports=None, **options):
        ports = ports or "(float[N, 4] x) => (float[N, 4] y)"
        source = save("source.onnx", body, w, ports)
        result = save("result.onnx", other or body, w if other_w is None else other_w, ports)
        return modelport.verify(source, result, **options)

    return verify


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("a = Abs(x) b = Neg(a) c = Sqrt(b) y = MatMul(c, w)", "'y' is NaN"),
        ("a = Abs(x) b = Neg(a) c = Relu(b) y = MatMul(c, w)", "'y' is always the same"),
        ("a = Abs(x) b = Sign(a) y = MatMul(b, w)", "'y' is always the same"),
    ],
)
def test_agreement_on_nothing_is_no_pass(verify, body, reason):
    result = verify(body, other_w=W)
    assert result.status == "not verified" and reason in result.reason


def test_an_output_that_is_meant_to_be_constant_passes(verify):
    ports = "(float[N, 4] x) => (float[N, 4] y, float[4, 4] z)"
    assert verify("y = Neg(x) z = Identity(w)", ports=ports).passed


def test_one_sample_is_enough(verify):
    assert verify("y = MatMul(x, w)", data=floats(1, 4)).passed


@pytest.mark.parametrize("scales", [1e-20, [1e6, 1e6, 1e6, 1]])
def test_small_values_are_compared_at_their_own_scale(verify, scales):
    w = W * np.float32(scales)
    assert verify("y = MatMul(x, w)", w).passed
    assert verify("y = MatMul(x, w)", w, other_w=w * np.float32([1, 1, 1, -1])).status == "failed"


def test_an_offset_hides_nothing(tmp_path):
    x = floats(50, 4).astype(float)
    right, wrong = (Ridge().fit(x, 1.7e9 + sign * x[:, 0]) for sign in (1, -1))
    modelport.convert(wrong).save(tmp_path / "wrong.onnx")
    assert modelport.verify(right, tmp_path / "wrong.onnx").status == "failed"


def test_components_that_are_only_rounding_do_not_fail():
    x = floats(60, 3) @ floats(3, 6)
    result = modelport.convert(PCA().fit(x), sample=x).verify(data=x)
    assert result.passed, str(result)


def test_a_limit_that_only_large_inputs_reach(verify):
    clipped = "six = Constant<value = float {6}>() m = MatMul(x, w) y = Min(m, six)"
    assert verify(clipped, W / 9, other="y = MatMul(x, w)").status == "failed"


def test_a_short_type_loosens_only_what_it_reaches(verify):
    body = "h = Cast<to = 10>(x) z = Cast<to = 1>(h) y = MatMul(x, w)"
    ports = "(float[N, 4] x) => (float[N, 4] y, float[N, 4] z)"
    result = verify(body, other_w=W * np.float32(1.001), ports=ports)
    assert [y.passed for y in result.outputs] == [False, True]


def test_weights_that_only_the_result_stores_in_float16(verify):
    halves, widened = W.astype(np.float16), "v = Cast<to = 1>(w) y = MatMul(x, v)"
    assert verify("y = MatMul(x, w)", other=widened, other_w=halves).passed
    assert not verify(widened, halves, other_w=halves * np.float16(1.002)).passed


def test_int8_is_held_to_its_own_rounding_and_not_to_the_ceiling(tmp_path):
    cnn().save(tmp_path / "cnn.onnx")
    model = modelport.convert(tmp_path / "cnn.onnx", int8="weights")
    result = model.verify(data=IMAGES)
    assert result.passed and result.tolerance < 0.04
    assert "lowest cosine 0.99" in str(result) and "top-1 agreement" in str(result)


def test_a_source_that_disagrees_with_itself(verify):
    """Two ways to compute 0 leave only their rounding."""
    body = (
        "a = MatMul(x, w) b = Mul(a, a) c = Sqrt(b) d = Abs(a) e = Exp(d) f = Log(e) y = Sub(f, c)"
    )
    other = "a = MatMul(x, w) d = Abs(a) s = Sqrt(d) f = Mul(s, s) y = Sub(f, d)"
    result = verify(body, W / 9, other=other, data=floats(64, 4))
    assert result.status == "not verified" and "disagrees with itself" in result.reason


NOISY = "m = MatMul(x, w) n = RandomNormalLike<scale = {}, seed = {}.0>(m) y = Add(m, n)"


@pytest.mark.parametrize(
    ("scale", "w", "status"),
    [(0.5, W, "not verified"), (0.5, -W, "failed"), (0.01, W, "failed"), (9.0, W, "failed")],
)
def test_random_numbers_excuse_only_what_chance_can_do(verify, scale, w, status):
    result = verify(NOISY.format(0.5, 1), other=NOISY.format(scale, 2), other_w=w)
    assert result.status == status and "random numbers" in str(result)


def test_made_up_masks_and_ids_are_valid():
    model = transformer().finish()
    for feed in inputs.generate(model, [[None, None]] * 2):
        assert set(np.unique(feed["mask"])) <= {0, 1} and feed["mask"][:, 0].all()
        assert feed["ids"].min() >= 0 and feed["ids"].max() < 50


def test_the_source_reads_the_users_own_values(monkeypatch):
    frame = pd.DataFrame({"city": pd.Series(["Oslo", "Rome", None] * 9, dtype=object)})
    pipeline = make_pipeline(OneHotEncoder(), LogisticRegression()).fit(frame, [0, 0, 1] * 9)
    model, seen, predict = modelport.convert(pipeline, sample=frame), [], pipeline.predict
    monkeypatch.setattr(pipeline, "predict", lambda x: seen.append(x) or predict(x))
    assert model.verify(data=frame.assign(unused=1)).passed
    assert seen[0]["city"].tolist() == frame["city"].tolist()


def test_the_source_reads_a_files_gaps_as_nan(tmp_path, monkeypatch):
    frame = pd.DataFrame({"city": ["Oslo", "Rome"] * 9, "size": floats(18).astype(float)})
    columns = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), ["city"]), remainder="passthrough"
    )
    pipeline = make_pipeline(columns, Ridge()).fit(frame, floats(18, seed=1))
    model, seen, predict = modelport.convert(pipeline, sample=frame), [], pipeline.predict
    monkeypatch.setattr(pipeline, "predict", lambda x: seen.append(x) or predict(x))
    (tmp_path / "rows.csv").write_text("city,size\nOslo,1.5\n,2.5\nRome,0.5\n")
    assert model.verify(data=tmp_path / "rows.csv").passed
    assert seen[0]["city"].isna().tolist() == [False, True, False]


def test_the_last_rows_of_a_fixed_batch_count(verify):
    data, ports = np.abs(floats(5, 4)), "(float[2, 4] x) => (float[2, 4] y)"
    data[-1] *= -1
    assert verify("y = Abs(x)", other="y = Relu(x)", ports=ports, data=data).status == "failed"


def test_four_bits_pass_at_their_own_rounding(tmp_path):
    transformer().save(tmp_path / "source.onnx")
    result = modelport.convert(tmp_path / "source.onnx", int4=True).verify(data=TOKENS)
    assert result.passed, str(result)
