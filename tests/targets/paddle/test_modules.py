"""The code follows PyTorch's modules, has its keys, and trains as it does."""

import re

import numpy as np
import pytest
import torch
from torch import nn

import modelport
from tests.support import assert_same, floats
from tests.targets.paddle.support import imported, paddle, ported, predict, text_of, trainable

OPEN = torch.export.Dim.DYNAMIC
RENAMED = {"running_mean": "_mean", "running_var": "_variance"}


class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        self.query, self.key, self.value = (nn.Linear(8, 8) for _ in range(3))

    def forward(self, x, mask):
        batch, length, _ = x.shape
        q, k, v = (
            layer(x).view(batch, length, 2, 4).transpose(1, 2)
            for layer in (self.query, self.key, self.value)
        )
        weights = (q @ k.transpose(2, 3) + mask[:, None, None] * -9.0).softmax(-1)
        return (weights @ v).transpose(1, 2).reshape(batch, length, 8)


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.attention, self.LayerNorm = Attention(), nn.LayerNorm(8)
        self.mlp = nn.Sequential(nn.Linear(8, 6), nn.Tanh(), nn.Linear(6, 8))

    def forward(self, x, mask):
        x = self.LayerNorm(x + self.attention(x, mask))
        return x + self.mlp(x)


class Transformer(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.head = nn.Embedding(9, 8), nn.Linear(8, 9, bias=False)
        self.layers = nn.ModuleList(Block() for _ in range(4))

    def forward(self, tokens):
        x, mask = self.embed(tokens), (tokens == 0).float()
        for layer in self.layers:
            x = layer(x, mask)
        return self.head(x)


class Tied(Transformer):
    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(9, 8, padding_idx=0)
        self.head.weight = self.embed.weight


class Scaled(nn.Module):
    def __init__(self, width=4, gain=None):
        super().__init__()
        self.up, self.down = nn.Linear(4, width), nn.Linear(width, 4)
        self.gain = nn.Parameter(torch.ones(4)) if gain is None else gain

    def forward(self, x, shift=0):
        return self.down(self.up(x).tanh()) * self.gain + shift


class Wired(nn.Module):
    """Any parts, with any function of them."""

    def __init__(self, function, **parts):
        super().__init__()
        self.function = function
        for name, part in parts.items():
            setattr(self, name, part)
        self.register_buffer("table", torch.arange(4.0))

    def forward(self, x):
        return self.function(self, x)


def shared_gain():
    gain = nn.Parameter(torch.ones(4))
    blocks = nn.ModuleList(Scaled(width, gain) for width in (3, 5, 7))

    def forward(net, x):
        for block in net.blocks:
            x = block(x, net.table * x.shape[1])
        return x

    return Wired(forward, blocks=blocks)


def without_gradient(net, x):
    with torch.no_grad():
        target = net.one(x) * 2
    return net.other(x) * target + net.one(x).detach() * net.one(x + 1)


def branching(net, x):
    return torch.cond(x.sum() > 0, lambda y: net.one(y), lambda y: net.other(y) * 2, (x,))


def pair(function):
    return Wired(function, one=Scaled(), other=Scaled())


def recurrent(layer):
    return Wired(lambda net, x: net.rnn(x)[0], rnn=layer)


def convolutions():
    def unit(*settings):
        return nn.Sequential(nn.Conv1d(*settings), nn.BatchNorm1d(settings[1]), nn.Tanh())

    return nn.Sequential(unit(5, 3, 1), unit(3, 6, 3, 2, 1), nn.Flatten(), nn.Linear(12, 2))


MODELS = {
    "twice": lambda: pair(lambda net, x: net.one(net.one(x)) + net.other(x)),
    "twice_unlike": lambda: pair(lambda net, x: net.one(net.other(net.one(x)), x)),
    "from_outside": lambda: pair(lambda net, x: net.one.up(net.other(x)) + net.one(x)),
    "shared_gain": shared_gain,
    "detached": lambda: pair(without_gradient),
    "branching": lambda: pair(branching),
    "parameter_list": lambda: Wired(
        lambda net, x: x @ net.factors[0] @ net.factors[1],
        factors=nn.ParameterList(torch.ones(4, 4) for _ in range(2)),
    ),
    "encoder": lambda: nn.Sequential(
        *(nn.TransformerEncoderLayer(4, 2, 6, 0, batch_first=True) for _ in range(2))
    ),
    "lstm": lambda: recurrent(nn.LSTM(4, 3, batch_first=True, bidirectional=True)),
    "gru": lambda: recurrent(nn.GRU(4, 3, batch_first=True)),
    "sequential": convolutions,
    "other_slots": lambda: nn.Sequential(nn.InstanceNorm1d(5, affine=True), nn.PReLU(5)),
    "linear": lambda: nn.Linear(4, 3),
}


def shaken(make):
    torch.manual_seed(0)
    source = make().eval()
    with torch.no_grad():
        for weight in source.parameters():
            weight += 0.2 * torch.randn_like(weight)
    return source


def exported(source, x, folder, open_axes=()):
    shapes = (dict.fromkeys(open_axes, OPEN),)
    program = torch.export.export(source, (torch.tensor(x),), dynamic_shapes=shapes)
    torch.export.save(program, folder / "source.pt2")
    return folder / "source.pt2"


def assert_same_gradients(source, net, x):
    """Of each of the source's parameters, under its own key."""
    want, got = source(torch.tensor(x)), net(paddle.to_tensor(x))
    assert_same([got.numpy()], [want.detach().numpy()])
    direction = floats(*want.shape, seed=7)
    (want * torch.tensor(direction)).sum().backward()
    (got * paddle.to_tensor(direction)).sum().backward()
    own, theirs = trainable(net), dict(source.named_parameters(remove_duplicate=False))
    assert own.keys() <= theirs.keys()
    assert len(own) == len(list(source.parameters()))
    for key, weight in own.items():
        gradient, wanted = (
            np.zeros(x.shape) if x.grad is None else x.grad.numpy() for x in (weight, theirs[key])
        )
        is_turned = not np.array_equal(weight.numpy(), theirs[key].detach().numpy())
        gradient = np.transpose(gradient) if is_turned else gradient
        np.testing.assert_allclose(np.ravel(gradient), np.ravel(wanted), 1e-3, 1e-4, err_msg=key)


@pytest.mark.parametrize("name", MODELS)
def test_keys_and_gradients_are_those_of_pytorch(name, tmp_path):
    source, x = shaken(MODELS[name]), floats(2, 5, 4)
    net = ported(exported(source, x, tmp_path), tmp_path)
    assert_same_gradients(source, net, x)
    if name in ("lstm", "gru"):
        assert type(net.rnn).__name__ == name.upper()
    if name in ("twice", "shared_gain", "branching"):
        assert re.search(r"self\.(one|blocks\[1\])\(x", text_of(net))


TOKENS = np.array([[1, 2, 3, 0, 0, 0, 0], [8, 7, 6, 5, 4, 3, 0], [1, 1, 2, 2, 3, 3, 4]])


@pytest.mark.parametrize(
    "way", ["pt2", "unoptimised", "torchscript", pytest.param("dynamo", marks=pytest.mark.slow)]
)
def test_repeated_blocks_are_one_class_in_a_list(way, tmp_path):
    source, sample = shaken(Transformer), TOKENS[:2, :5].copy()
    path = tmp_path / "source.onnx"
    if way == "torchscript":
        axes = {"input_names": ["tokens"], "dynamic_axes": {"tokens": {0: "N", 1: "L"}}}
        torch.onnx.export(source, (torch.tensor(sample),), path, dynamo=False, **axes)
    elif way == "dynamo":
        program = torch.export.load(exported(source, sample, tmp_path, (0, 1)))
        torch.onnx.export(program, (), path, verbose=False)
    else:
        path = exported(source, sample, tmp_path, (0, 1))
    net = ported(path, tmp_path, optimize=way != "unoptimised")
    assert_same_gradients(source, net, TOKENS)
    assert len({type(layer) for layer in net.layers}) == 1
    assert "for layer in self.layers:" in text_of(net)
    assert not re.search(r"val_\d|node_|__\d", text_of(net))


def test_tied_weights_and_padding_train_and_export(tmp_path):
    source = shaken(Tied)
    model = modelport.convert(exported(source, TOKENS[:2, :5].copy(), tmp_path, (0, 1)))
    assert not model.save_paddle(tmp_path / "code", inference_model=True).notes
    assert_same_gradients(source, imported(tmp_path / "code").load(), TOKENS)


def test_part_of_a_list_is_a_loop_too_and_exports(tmp_path):
    def forward(net, x):
        for block in net.blocks[:3]:
            x = block(x)
        return net.blocks[3](x) * net.stack(x)

    stack = nn.Sequential(nn.Tanh(), Scaled(), Scaled(), Scaled())
    source = shaken(
        lambda: Wired(forward, blocks=nn.ModuleList(Scaled() for _ in range(4)), stack=stack)
    )
    model = modelport.convert(exported(source, floats(2, 4), tmp_path, (0,)))
    assert not model.save_paddle(tmp_path / "code", inference_model=True).notes
    assert "for layer in self.blocks[:3]:" in (tmp_path / "code/model.py").read_text()


def test_running_statistics_move_as_in_pytorch(tmp_path):
    source, x = shaken(convolutions), floats(2, 5, 4)
    net = ported(exported(source, x, tmp_path), tmp_path)
    source.train()
    net.train()
    assert_same_gradients(source, net, x)
    for key, statistic in source.named_buffers():
        owner, _, name = key.rpartition(".")
        if name in RENAMED:
            got = net.state_dict()[f"{owner}.{RENAMED[name]}"]
            assert_same([got.numpy()], [statistic.numpy()])


def test_equal_weights_that_the_exporter_merged_part_again(tmp_path):
    source, x = nn.Sequential(nn.LayerNorm(4), nn.Linear(4, 4), nn.LayerNorm(4)), floats(2, 4)
    torch.onnx.export(source, (torch.tensor(x),), tmp_path / "source.onnx", dynamo=False)
    assert_same_gradients(source, ported(tmp_path / "source.onnx", tmp_path), x)


def test_channel_dropout_drops_whole_channels(tmp_path):
    ones = np.ones((4, 30, 2, 2), np.float32)
    net = ported(exported(nn.Dropout2d(0.5).eval(), ones, tmp_path), tmp_path)
    net.train()
    [y] = predict(net, ones)
    assert (y == y[..., :1, :1]).all()
    assert set(y.ravel()) == {0, 2}


@pytest.mark.slow
def test_bert_takes_under_300_lines(tmp_path):
    import transformers

    sizes = {"hidden_size": 8, "num_attention_heads": 2, "intermediate_size": 12, "vocab_size": 9}
    transformers.BertModel(transformers.BertConfig(**sizes)).save_pretrained(tmp_path / "bert")
    net = ported(tmp_path / "bert", tmp_path)
    assert net.encoder.layer[11].attention.self.query.weight.shape == [8, 8]
    assert text_of(net).count("\n") < 300
