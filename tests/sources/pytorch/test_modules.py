"""Live modules, and the files that hold one."""

import warnings

import numpy as np
import pytest
import safetensors.torch
import torch
from torch import nn

import modelport
from modelport import ModelportError, cli
from tests.sources.pytorch.harness import arrays, perturbed, randn, saved
from tests.support import assert_same, run

IMAGES = randn(3, 2, 9, 7)


def convolutional():
    layers = (
        nn.Conv2d(2, 3, 3),
        nn.BatchNorm2d(3),
        nn.ReLU(True),
        nn.Dropout(),
        nn.AdaptiveAvgPool2d(1),
    )
    return perturbed(nn.Sequential(*layers, nn.Flatten(), nn.Linear(3, 2)))


def test_a_module_in_training_converts_for_inference_and_is_left_as_it_was():
    net = convolutional()
    want = arrays(net(IMAGES))
    model = modelport.convert(net.train(), sample=randn(1, 2, 6, 6), inputs="input[N,2,H,W]")
    assert net[1].training and net[1].num_batches_tracked == 0
    assert model.inputs[0].shape == ("N", 2, "H", "W")
    assert model._program.modules.items() >= {"": "Sequential", "0": "Conv2d"}.items()
    assert "6.weight" in model._program.graph.initializers
    assert model.verify()
    net[0].weight.data.zero_()
    assert_same(run(model, IMAGES.numpy()), want)


class Mixer(nn.Module):
    def forward(self, x, extras, scale=2, mask=None):
        y = x * scale + extras["shift"]
        return y if mask is None else {"y": y, "kept": (y * mask,)}


@pytest.mark.parametrize(
    ("sample", "inputs", "outputs"),
    [
        ((IMAGES.numpy(), {"shift": IMAGES}, 3), ["x", "extras.shift"], ["output"]),
        (
            {"mask": IMAGES, "x": IMAGES, "extras": {"shift": IMAGES}},
            ["x", "extras.shift", "mask"],
            ["y", "kept.0"],
        ),
    ],
)
def test_samples_by_position_and_by_name(sample, inputs, outputs):
    model = modelport.convert(Mixer(), sample=sample, verify=True)
    assert [port.name for port in model.inputs] == inputs
    assert [port.name for port in model.outputs] == outputs


class Deciding(nn.Module):
    def forward(self, x):
        return x if x.sum() > 0 else -x


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (nn.ReLU(), {}, "Give an example as sample="),
        (nn.Linear(7, 2), {"sample": IMAGES, "inputs": "input[3,2,9,W]"}, "fixes it at 7"),
        (nn.ReLU(), {"sample": IMAGES, "inputs": "input[N]"}, "has 4 axes, not 1"),
        (nn.ReLU(), {"sample": IMAGES, "inputs": "x[N]"}, "no tensor named 'x'"),
        (Deciding(), {"sample": IMAGES}, "torch.export cannot export the module"),
        (nn.ReLU(), {"sample": IMAGES, "signature": "decoder"}, "--signature is for"),
        (IMAGES, {}, "is no PyTorch model"),
    ],
)
def test_mistakes(source, options, message):
    with pytest.raises(ModelportError, match=message):
        modelport.convert(source, **options)


@pytest.mark.parametrize(
    "save",
    [
        torch.save,
        lambda net, path: torch.save({"model": net, "epoch": 3}, path),
        lambda net, path: torch.save(net, path, _use_new_zipfile_serialization=False),
        lambda net, path: torch.jit.trace(net, IMAGES).save(path),
    ],
)
def test_pickles_and_torchscript_need_trust(save, tmp_path):
    net, path = convolutional(), tmp_path / "model.pt"
    with warnings.catch_warnings(action="ignore"):
        save(net, path)
    np.savez(tmp_path / "sample.npz", images=IMAGES[:1].numpy())
    with pytest.raises(ModelportError, match="pass --trust"):
        modelport.convert(path, sample=tmp_path / "sample.npz")
    model = modelport.convert(
        path, sample=tmp_path / "sample.npz", inputs="images[N,2,9,7]", trust=True
    )
    assert "6.weight" in model._program.graph.initializers
    assert_same(run(model, IMAGES.numpy()), arrays(net(IMAGES)))


@pytest.mark.slow
def test_scripted_code_that_reads_its_sizes_fixes_them(tmp_path):
    net, path = convolutional(), tmp_path / "model.pt"
    with warnings.catch_warnings(action="ignore"):
        torch.jit.script(net).save(path)
    with pytest.raises(ModelportError, match="cannot stay open"):
        modelport.convert(path, inputs="x[N,2,9,7]", trust=True)
    model = modelport.convert(path, inputs="x[3,2,9,7]", trust=True)
    assert_same(run(model, IMAGES.numpy()), arrays(net(IMAGES)))


@pytest.mark.slow
def test_a_pickled_module_verifies_from_shapes_alone(tmp_path):
    torch.save(convolutional(), tmp_path / "model.pt")
    assert modelport.convert(tmp_path / "model.pt", inputs="x[N,2,H,W]", trust=True).verify()


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("weights.pth", torch.save),
        (
            "old.pth",
            lambda state, path: torch.save(state, path, _use_new_zipfile_serialization=False),
        ),
        ("weights.safetensors", safetensors.torch.save_file),
    ],
)
def test_weights_alone_get_the_lines_that_export_them(name, save, tmp_path):
    save(convolutional().state_dict(), tmp_path / name)
    with pytest.raises(ModelportError, match=r"(?s)load_state_dict.*export\.export.*export\.save"):
        modelport.convert(tmp_path / name, trust=True)


@pytest.mark.slow
def test_x2paddle_takes_a_file(tmp_path):
    path = saved(torch.export.export(convolutional(), (IMAGES,)), tmp_path)
    cli.run(["x2paddle", "-f", "pytorch", "-m", str(path), "-s", str(tmp_path / "out")])
    assert "PyTorchModel" in (tmp_path / "out" / "x2paddle_code.py").read_text("utf-8")


class Tagger(nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.tags = nn.Embedding(20, 6), nn.Linear(8, 3)
        self.lstm = nn.LSTM(6, 4, 2, batch_first=True, bidirectional=True)

    def forward(self, x):
        return self.tags(self.lstm(self.words(x))[0]).log_softmax(-1)


class UNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.top = nn.Sequential(nn.Conv2d(2, 4, 3, padding=1), nn.GroupNorm(2, 4), nn.ReLU(True))
        self.down = nn.Sequential(nn.MaxPool2d(2), nn.Conv2d(4, 4, 3, padding=1), nn.SiLU())
        self.up, self.head = nn.ConvTranspose2d(4, 4, 2, 2), nn.Conv2d(12, 1, 1)

    def forward(self, x):
        top = self.top(x)
        low = self.down(top)
        up = self.up(low)
        up = nn.functional.pad(up, [0, x.shape[3] - up.shape[3], 0, x.shape[2] - up.shape[2]])
        smooth = nn.functional.interpolate(low, x.shape[2:], mode="bilinear")
        return self.head(torch.cat([top, up, smooth], 1))


@pytest.mark.parametrize("to", ["onnx", pytest.param("paddle", marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    ("kind", "sample", "inputs"),
    [
        (Tagger, torch.ones(1, 5, dtype=torch.int64), "x[N,T]"),
        (UNet, randn(1, 2, 8, 10), "x[N,2,H,W]"),
    ],
)
def test_architectures_with_open_sizes(kind, sample, inputs, to):
    modelport.convert(perturbed(kind()), sample=sample, inputs=inputs, to=to, verify=True)
