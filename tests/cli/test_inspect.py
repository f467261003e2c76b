import json

import modelport
from tests.cli.test_convert import PLACEHOLDER, STRIPES
from tests.cli.test_convert import modelport as command

ODD = (
    PLACEHOLDER
    + r'node { name: "\033[2J" op: "Odd" input: "x" } node { name: "y" op: "Neg" input: "x" }'
)


def test_a_saved_model():
    found = modelport.inspect(STRIPES, inputs="image[4,12,12,1]")
    assert (found.format, found.signatures, found.refusals) == (
        "TensorFlow",
        ("serving_default",),
        (),
    )
    assert [(port.name, port.shape) for port in found.outputs] == [("probabilities", (4, 3))]
    assert found.operators["Conv2D"] == 2
    # Two convolutions, a normalisation's scale and offset, and a dense layer; then its statistics.
    assert (found.parameters, found.buffers) == (80 + 584 + 16 + 27, 16)


def test_refusals_are_listed_beside_all_else(tmp_path):
    (tmp_path / "graph.pbtxt").write_text(ODD)
    result = command("inspect", "graph.pbtxt", cwd=tmp_path)
    assert result.returncode == 0 and "\x1b" not in result.stdout
    assert r"Odd at '\x1b[2J': not supported" in result.stdout and "y:0" in result.stdout
    found = json.loads(command("inspect", "graph.pbtxt", "--json", cwd=tmp_path).stdout)
    assert [(r["operator"], r["layer"]) for r in found["refusals"]] == [("Odd", "\x1b[2J")]
    assert [port["dtype"] for port in found["outputs"]] == ["float32", "unknown"]


def test_an_error_as_json(tmp_path):
    (tmp_path / "graph.pbtxt").write_text(ODD)
    result = command("convert", "graph.pbtxt", "--json", cwd=tmp_path)
    assert (result.returncode, json.loads(result.stdout)["refusals"][0]["operator"]) == (1, "Odd")


def test_ops_as_json(tmp_path):
    assert "Conv2D" in json.loads(command("ops", "tensorflow", "--json", cwd=tmp_path).stdout)
