"""Folders of `transformers`, with small models of well-known architectures."""

import functools
import json

import pytest
import safetensors.torch
import torch
import transformers

import modelport
from modelport import ModelportError
from tests.sources.pytorch.generation import generate
from tests.sources.pytorch.harness import arrays, perturbed, randn
from tests.support import assert_same, operators, run, session_of

SMALL = {
    "hidden_size": 16,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "intermediate_size": 24,
}
TOKENS = {"vocab_size": 50, "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 49}
VISION = SMALL | {"image_size": 16, "patch_size": 8}
IDS = torch.tensor([[0, 0, 0, 5, 9], [7, 3, 8, 2, 4], [0, 6, 6, 1, 3]])
TEXT = {"input_ids": IDS, "attention_mask": (IDS > 0).long()}
slow = functools.partial(pytest.param, marks=pytest.mark.slow)


def built(name, folder, **settings):
    kind = getattr(transformers, name)
    torch.manual_seed(0)
    net = perturbed(kind(kind.config_class(**settings)))
    net.save_pretrained(folder)
    return net


@pytest.mark.parametrize(
    ("name", "settings", "inputs"),
    [
        ("BertForTokenClassification", SMALL | TOKENS, TEXT | {"token_type_ids": IDS % 2}),
        ("ViTModel", VISION, {"pixel_values": randn(1, 3, 16, 16)}),
        slow("DistilBertModel", {"dim": 16, "n_layers": 1, "n_heads": 2} | TOKENS, TEXT),
        slow(
            "SwinModel",
            {
                "image_size": 32,
                "embed_dim": 8,
                "depths": [2, 1],
                "num_heads": [2, 2],
                "window_size": 4,
            },
            {"pixel_values": randn(3, 3, 32, 32)},
        ),
        slow(
            "ConvNextModel",
            {"num_stages": 2, "hidden_sizes": [8, 16], "depths": [1, 1], "image_size": 32},
            {"pixel_values": randn(1, 3, 32, 32)},
        ),
        slow(
            "CLIPModel",
            {"text_config": SMALL | TOKENS, "vision_config": VISION},
            TEXT | {"pixel_values": randn(4, 3, 16, 16)},
        ),
        slow(
            "BartForConditionalGeneration",
            {"d_model": 16, "encoder_layers": 1, "decoder_layers": 1} | TOKENS,
            TEXT | {"decoder_input_ids": IDS[:, 2:]},
        ),
    ],
)
def test_a_folder_converts_with_open_sizes(name, settings, inputs, tmp_path):
    net = built(name, tmp_path, **settings)
    model = modelport.convert(tmp_path)
    assert [port.name for port in model.inputs] == list(inputs)
    assert model.inputs[0].shape[0] == "batch"
    want = net(**inputs)
    got = dict(zip((port.name for port in model.outputs), run(model, *arrays(inputs)), strict=True))
    tensors = {key: y for key, y in want.items() if torch.is_tensor(y)}
    assert_same([got[key] for key in tensors], arrays(tensors))


def test_a_pinned_length_holds_for_the_mask_of_a_cache(tmp_path):
    net = built("GPT2LMHeadModel", tmp_path, n_embd=16, n_layer=1, n_head=2, **TOKENS)
    with pytest.raises(ModelportError, match="'length' cannot be 5 in 'input_ids' and 6 in 'posi"):
        modelport.convert(tmp_path, inputs="input_ids[1,5],position_ids[1,6]")
    model = modelport.convert(tmp_path, inputs="input_ids[1,5]")
    shapes = [port.shape for port in model.inputs]
    assert shapes == [(1, 5), (1, "past + 5"), (1, 5), *[(1, 2, "past", 8)] * 2]
    given = [IDS[1:2], torch.ones(1, 5).long(), torch.arange(5)[None]]
    got = run(model, *(x.numpy() for x in given), *[torch.ones(1, 2, 0, 8).numpy()] * 2)
    assert_same(got[:1], [net(IDS[1:2]).logits.detach().numpy()])


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("MistralForCausalLM", SMALL | {"num_key_value_heads": 1, "sliding_window": 4}),
        slow("GPT2LMHeadModel", {"n_embd": 16, "n_layer": 2, "n_head": 2}),
        slow("MixtralForCausalLM", SMALL | {"num_key_value_heads": 1, "num_local_experts": 3}),
        slow("Qwen3ForCausalLM", SMALL | {"num_key_value_heads": 1, "head_dim": 8}),
    ],
)
def test_a_decoder_generates_with_its_cache(name, settings, tmp_path):
    net = built(name, tmp_path, **settings, **TOKENS, initializer_range=0.5)
    model = modelport.convert(tmp_path)
    shapes = {port.name: port.shape for port in (*model.inputs, *model.outputs)}
    assert shapes["attention_mask"] == ("batch", "past + length")
    assert shapes["past_key_values.0.key"][2] == "past"
    assert "present.0.value" in shapes
    step = functools.partial(run, session_of(model))
    for prompt in (TEXT, {name: x[:1, -1:] for name, x in TEXT.items()}):
        want = net.generate(**prompt, max_new_tokens=6, do_sample=False, eos_token_id=None)
        assert_same(generate(step, model.inputs, *arrays(prompt), 6), want[:, -6:].numpy())


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("LlamaForCausalLM", SMALL | {"num_key_value_heads": 1}),
        slow("Qwen3ForCausalLM", SMALL | {"num_key_value_heads": 1, "head_dim": 8}),
        slow("GPTNeoXForCausalLM", SMALL),
        slow("CohereForCausalLM", SMALL),
    ],
)
def test_a_decoders_layers_are_whole_nodes(name, settings, tmp_path):
    net = built(name, tmp_path, **settings, **TOKENS, initializer_range=0.5)
    want = net.generate(**TEXT, max_new_tokens=4, do_sample=False, eos_token_id=None)
    for options in ({"opset": 23}, {"extra_opset": "com.microsoft"}):
        model = modelport.convert(tmp_path, **options)
        found = operators(model)
        assert (found["RotaryEmbedding"], found["Softmax"]) == (2, 0)
        step = functools.partial(run, session_of(model))
        assert_same(generate(step, model.inputs, *arrays(TEXT), 4), want[:, -4:].numpy())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "settings", "inputs"),
    [
        ("T5ForConditionalGeneration", {"d_kv": 4, "d_ff": 8, "num_layers": 1}, TEXT),
        (
            "WhisperForConditionalGeneration",
            {
                "encoder_layers": 1,
                "decoder_layers": 1,
                "num_mel_bins": 4,
                "max_source_positions": 5,
            },
            {"input_features": randn(3, 4, 10)},
        ),
    ],
)
def test_an_encoder_and_a_decoder_convert_apart(name, settings, inputs, tmp_path):
    net = built(name, tmp_path, d_model=12, decoder_start_token_id=1, **settings, **TOKENS)
    [encoded] = run(modelport.convert(net, signature="encoder"), *arrays(inputs))
    decoder = modelport.convert(net, signature="decoder")
    context = [encoded, *arrays(inputs)[1:]]
    cache = [torch.zeros(3, p.shape[1], 0, p.shape[3]).numpy() for p in decoder.inputs[-2:]]
    _, *cache = run(decoder, IDS[:, :4].numpy(), *context, *cache)
    logits = run(decoder, IDS[:, 4:].numpy(), *context, *cache)[0]
    assert_same([logits], arrays(net(**inputs, decoder_input_ids=IDS).logits[:, 4:]))


@pytest.mark.slow
def test_a_decoders_folder_verifies(tmp_path):
    built("GPT2LMHeadModel", tmp_path, n_embd=16, n_layer=1, n_head=2, **TOKENS)
    assert modelport.convert(tmp_path).verify()


@pytest.fixture
def folder(tmp_path):
    built("ViTModel", tmp_path, **VISION)
    return tmp_path


def configure(folder, **changes):
    settings = json.loads((folder / "config.json").read_text("utf-8"))
    (folder / "config.json").write_text(json.dumps(settings | changes), "utf-8")


def test_a_kernel_that_the_configuration_names_is_not_used(folder):
    configure(
        folder, attn_implementation="absent/kernel", _attn_implementation_internal="absent/kernel"
    )
    assert modelport.convert(folder).outputs[0].name == "last_hidden_state"


def test_missing_weights_are_not_made_up(folder):
    configure(folder, architectures=["ViTForImageClassification"])
    with pytest.raises(ModelportError, match=r"weights that its files lack: 'classifier\.weight'"):
        modelport.convert(folder)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model_type": "new", "auto_map": {"AutoConfig": "code.Config"}}, "pass --trust"),
        ({"architectures": ["pipeline"]}, "has no model 'pipeline'"),
        ({"quantization_config": {}}, "is quantised"),
        ({"transformers_weights": "../other.safetensors"}, "leads outside its folder"),
    ],
)
def test_configurations_that_are_refused(folder, changes, message):
    configure(folder, **changes)
    with pytest.raises(ModelportError, match=message):
        modelport.convert(folder)


def test_pickled_weights_need_trust_and_an_onnx_file_is_pointed_out(folder):
    torch.save(
        safetensors.torch.load_file(folder / "model.safetensors"), folder / "pytorch_model.bin"
    )
    (folder / "model.safetensors").unlink()
    (folder / "onnx").mkdir()
    (folder / "onnx" / "model.onnx").touch()
    with pytest.raises(ModelportError, match=r"(?s)pass --trust.*'onnx/model\.onnx'"):
        modelport.convert(folder)
    with pytest.raises(ModelportError, match="Name its folder"):
        modelport.convert(folder / "pytorch_model.bin")
    (folder / "pytorch_model.bin").unlink()
    with pytest.raises(ModelportError, match=r"'onnx/model\.onnx'"):
        modelport.convert(folder)
