"""Builds a network of `transformers` with random weights, and saves it as users export it.

    python -m benchmarks.exports FOLDER NAME

It writes NAME.pt2, and the ONNX files NAME.script.onnx and NAME.dynamo.onnx of PyTorch's exporters.
"""

import sys
import warnings
from pathlib import Path

import torch
import transformers

SMALL = {"hidden_size": 384, "intermediate_size": 1536, "num_hidden_layers": 6}
CONFIGS = {
    "MiniLM": transformers.BertConfig(**SMALL),
    "BERT": transformers.BertConfig(),
    "GPT-2": transformers.GPT2Config(use_cache=False),
    "Llama": transformers.LlamaConfig(
        **SMALL, num_attention_heads=6, num_key_value_heads=2, use_cache=False
    ),
    "ViT": transformers.ViTConfig(**SMALL),
    "ResNet-50": transformers.ResNetConfig(),
    "MobileNetV2": transformers.MobileNetV2Config(),
}


class Text(torch.nn.Module):
    def __init__(self, network):
        super().__init__()
        self.network, self.adds_mask = network, False

    def forward(self, input_ids, attention_mask):
        if self.adds_mask:
            attention_mask = (1.0 - attention_mask.unsqueeze(1).unsqueeze(2).float()) * -10000.0
        return self.network(input_ids, attention_mask=attention_mask).last_hidden_state


class Image(Text):
    def forward(self, pixels):
        return self.network(pixels).last_hidden_state


def save(folder, name):
    torch.manual_seed(0)
    network = transformers.AutoModel.from_config(CONFIGS[name])
    for weight in network.parameters():
        weight.data += 0.01 * torch.randn_like(weight)
    if network.main_input_name == "input_ids":
        model, axes = Text(network).eval(), {0: "batch", 1: "steps"}
        sample = {
            key: torch.ones(2, 16, dtype=torch.int64) for key in ("input_ids", "attention_mask")
        }
    else:
        model, axes = Image(network).eval(), {0: "batch"}
        sample = {"pixels": torch.randn(2, 3, 224, 224)}
    arrays, sizes = tuple(sample.values()), dict.fromkeys(axes, torch.export.Dim.DYNAMIC)
    program = torch.export.export(model, arrays, dynamic_shapes=[sizes] * len(arrays))
    torch.export.save(program, folder / f"{name}.pt2")
    torch.onnx.export(program, f=folder / f"{name}.dynamo.onnx", external_data=False, verbose=False)
    # The form that ONNX Runtime's optimiser knows best: plain attention, and BERT's first mask.
    network.set_attn_implementation("eager")
    model.adds_mask = isinstance(network, transformers.BertModel)
    ports = {"input_names": list(sample), "dynamic_axes": dict.fromkeys(sample, axes)}
    path = folder / f"{name}.script.onnx"
    torch.onnx.export(model, arrays, path, dynamo=False, opset_version=17, **ports)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    save(Path(sys.argv[1]), sys.argv[2])
