"""Published models agree with PyTorch, for every target. They are downloaded once."""

import json
import re
import runpy
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import safetensors.torch
import torch
import transformers
from huggingface_hub import snapshot_download

import modelport
from tests.sources.pytorch.generation import generate
from tests.sources.pytorch.harness import arrays, randn
from tests.support import assert_same, run
from tests.targets.tflite.support import Ported

pytestmark = pytest.mark.slow

IDS = torch.tensor(
    [[464, 3139, 286, 4881, 318, 257], [15496, 11, 616, 1438, 0, 0], [40, 1842, 0, 0, 0, 0]]
)
TEXT = {"input_ids": IDS, "attention_mask": (IDS > 0).long()}
# On noise, Whisper in PyTorch is itself further than 1e-4 from its result in doubles.
SPECTRUM = torch.sin(torch.arange(80)[:, None] / 9 + torch.arange(3000) / 40)[None] / 2
MODELS = {
    "microsoft/resnet-50": {"pixel_values": randn(1, 3, 64, 96)},
    "google/vit-base-patch16-224": {"pixel_values": randn(1, 3, 224, 224)},
    "google-bert/bert-base-uncased": TEXT | {"token_type_ids": IDS % 2},
    "google-t5/t5-small": TEXT | {"decoder_input_ids": IDS[:, :3]},
    "openai/whisper-tiny": {"input_features": SPECTRUM, "decoder_input_ids": IDS[:1]},
    "facebook/detr-resnet-50": {"pixel_values": randn(1, 3, 96, 70)},
    "facebook/wav2vec2-base-960h": {"input_values": randn(1, 3000)},
}


def download(name):
    return Path(snapshot_download(name, allow_patterns=["config.json", "model.safetensors"]))


def without_timm(source, folder):
    """DETR with its backbone's weights renamed for the same ResNet-50 in `transformers`."""

    def renamed(key):
        part = r"(?:(conv|bn)(\d)|downsample\.(\d))"
        found = re.fullmatch(rf"(.*conv_encoder\.model\.)(?:layer(\d)\.(\d)\.)?{part}(\..*)", key)
        if found is None:
            return key
        start, stage, block, kind, index, shortcut, end = found.groups()
        own = "convolution" if kind == "conv" or shortcut == "0" else "normalization"
        if stage is None:
            return f"{start}embedder.embedder.{own}{end}"
        layer = "shortcut" if shortcut else f"layer.{int(index) - 1}"
        return f"{start}encoder.stages.{int(stage) - 1}.layers.{block}.{layer}.{own}{end}"

    folder.mkdir()
    weights = safetensors.torch.load_file(source / "model.safetensors")
    safetensors.torch.save_file(
        {renamed(k): x for k, x in weights.items()}, folder / "model.safetensors"
    )
    settings = json.loads((source / "config.json").read_text("utf-8"))
    backbone = {"model_type": "resnet", "out_features": [f"stage{i}" for i in (1, 2, 3, 4)]}
    settings |= {"backbone": None, "use_timm_backbone": False, "backbone_config": backbone}
    (folder / "config.json").write_text(json.dumps(settings), "utf-8")
    return folder


def original(folder):
    [name] = json.loads((folder / "config.json").read_text("utf-8"))["architectures"]
    return getattr(transformers, name).from_pretrained(folder)


def results(model, folder):
    """The model as a function of arrays, in ONNX Runtime, in LiteRT and in Paddle."""
    import paddle

    model.save(folder / "model.onnx")
    session = onnxruntime.InferenceSession(folder / "model.onnx")
    yield lambda *inputs: run(session, *inputs)
    yield Ported(folder / "model.tflite", model.save(folder / "model.tflite", "tflite")).predict
    model.save_paddle(folder / "code")
    layer = runpy.run_path(str(folder / "code" / "model.py"))["load"]()

    @paddle.no_grad()
    def in_paddle(*inputs):
        outputs = layer(*map(paddle.to_tensor, inputs))
        return [y.numpy() for y in (outputs if isinstance(outputs, (list, tuple)) else [outputs])]

    yield in_paddle


@pytest.mark.parametrize("name", MODELS)
def test_a_published_model_agrees(name, tmp_path):
    folder = without_timm(download(name), tmp_path / "detr") if "detr" in name else download(name)
    with torch.no_grad():
        outputs = original(folder)(**MODELS[name])
    model = modelport.convert(folder)
    for function in results(model, tmp_path):
        for port, got in zip(model.outputs, function(*arrays(MODELS[name])), strict=True):
            want = outputs[port.name].numpy()
            assert_same(got, want, atol=1e-4 * np.abs(want).max())


def test_gpt2_generates_the_same_20_tokens_with_its_cache(tmp_path):
    folder, prompt = download("openai-community/gpt2"), IDS[:1]
    want = original(folder).generate(prompt, max_new_tokens=20, do_sample=False)[
        :, prompt.shape[1] :
    ]
    model = modelport.convert(folder)
    for step in results(model, tmp_path):
        got = generate(step, model.inputs, prompt.numpy(), np.ones_like(prompt.numpy()), 20)
        assert_same(got, want.numpy())
