import os
import re
import shutil
import subprocess

import numpy as np
import pytest

import modelport
from tests.support import floats

HOSTILE = "</title></td><script>document.title='taken'</script><img src=x onerror=f()>\x1b[2J"
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    folder, b = tmp_path_factory.mktemp("report"), modelport.Builder()
    x = b.input(f"{HOSTILE} in", "float32", ["N", 64])
    for index, name in enumerate(["first", HOSTILE, "last"]):
        weights = floats(64, 64, seed=index) / 8
        if name == HOSTILE:  # one large weight in each column leaves few levels for the others
            weights[0], x = 40, x * np.float32([0] + [1] * 63)
        with b.layer(name):
            x = b.Tanh(x @ b.parameter("w", weights))
    b.output(x, "y")
    b.save(folder / "source.onnx")
    result = modelport.convert(folder / "source.onnx", int8="weights").verify(
        report=folder / "report.html"
    )
    assert max(result.layers, key=lambda layer: layer.added) == result.first_difference
    assert result.first_difference.name.startswith(HOSTILE)
    return folder / "report.html"


def test_the_page_is_whole_by_itself(page):
    text = page.read_text("utf-8")
    assert not re.search(r"<script|<img|<link|https?:|\x1b", text)
    for part in (
        "Inputs",
        "Outputs",
        "Before: 7",
        "After:",
        "Relative error by layer",
        "Layers that cost most",
    ):
        assert part in text


@pytest.mark.skipif(CHROMIUM is None, reason="needs Chromium")
def test_names_stay_text_in_a_browser(page, tmp_path):
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
    flags += ["--disable-background-networking", "--disable-component-update"]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [CHROMIUM, *flags, f"--user-data-dir={tmp_path}", "--dump-dom", page.as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    assert "<title>source.onnx (ONNX)</title>" in dom
    assert "<td>&lt;/title&gt;&lt;/td&gt;&lt;script&gt;" in dom
    assert "<script" not in dom and "<img" not in dom
    assert dom.count("<circle") >= 3
