"""Drives a converted decoder as its users do."""

import numpy as np


def generate(step, ports, prompt, mask, count):
    """Greedy tokens after a prompt that may be padded on the left. `step` runs one feed."""
    past = [port for port in ports if port.name.startswith("past_key_values")]
    cache = [np.zeros((len(prompt), p.shape[1], 0, p.shape[3]), np.float32) for p in past]
    tokens, chosen = prompt, []
    for _ in range(count):
        positions = np.maximum(mask.cumsum(1) - 1, 0)[:, -tokens.shape[1] :]
        feed = {"input_ids": tokens, "attention_mask": mask, "position_ids": positions}
        feed |= {port.name: x for port, x in zip(past, cache, strict=True)}
        logits, *cache = step(*(feed[port.name] for port in ports))
        tokens = logits[:, -1:].argmax(-1)
        mask = np.concatenate([mask, np.ones_like(tokens)], 1)
        chosen.append(tokens)
    return np.concatenate(chosen, 1)
