"""Subclasses for `model.py` of the layers whose gradients Paddle gets wrong.

Their kernels give a wrong gradient, none, or kill the process when only some of their inputs train.
"""

from __future__ import annotations

import re

from modelport.ir import Val
from modelport.targets.paddle.code import Code
from modelport.targets.paddle.members import Weight

_BATCH_NORM = '''
class {name}(nn.{name}):
    """Paddle's own trains neither the weight nor the bias if one of them is frozen."""

    def __init__(self, *arguments, unbiased=False, **settings):
        super().__init__(*arguments, **settings)
        self.unbiased = unbiased

    def forward(self, x):
        given = x, self._mean, self._variance, *tracked(self.weight, self.bias)
        settings = self.training, self._momentum, self._epsilon
        if self.unbiased and not self._use_global_stats:
            return unbiased_batch_norm(*given, *settings)
        return F.batch_norm(*given, *settings, use_global_stats=self._use_global_stats)
'''
_LAYER_NORM = '''
class {name}(nn.{name}):
    """Paddle's own passes a wrong gradient back if its weight is frozen."""

    def forward(self, x):
        x, weight = tracked(x, self.weight)
        return F.layer_norm(x, self._normalized_shape, weight, self.bias, self._epsilon)
'''
_INSTANCE_NORM = '''
class {name}(nn.{name}):
    """Paddle's own trains only if its input and both its weights do."""

    def forward(self, x):
        x, scale, bias = tracked(x, self.scale, self.bias)
        return F.instance_norm(x, weight=scale, bias=bias, eps=self._epsilon)
'''
_PRELU = '''
class {name}(nn.{name}):
    """Paddle's own trains only if its input needs a gradient too."""

    def forward(self, x):
        return F.prelu(*tracked(x, self._weight))
'''
_RECURRENT = '''
class {name}(nn.{name}):
    """Paddle's own has no gradient in eval mode, or with a frozen weight."""

    def forward(self, x, initial_states=None, sequence_length=None):
        if not paddle.in_dynamic_mode() or not paddle.is_grad_enabled():
            return super().forward(x, initial_states, sequence_length)
        own = self._all_weights, self.training
        given = [x, initial_states, self._all_weights]
        x, initial_states, self._all_weights = paddle.utils.pack_sequence_as(
            given, tracked(*paddle.utils.flatten(given))
        )
        self.training = True
        try:
            return super().forward(x, initial_states, sequence_length)
        finally:
            self._all_weights, self.training = own
'''
_SOURCES = {
    "BatchNorm": _BATCH_NORM,
    "LayerNorm": _LAYER_NORM,
    "InstanceNorm": _INSTANCE_NORM,
    "PReLU": _PRELU,
    **dict.fromkeys(("LSTM", "GRU", "SimpleRNN"), _RECURRENT),
}


def _source(name: str) -> str:
    return _SOURCES[re.sub(r"\dD$", "", name)].format(name=name)


def every_source() -> list[str]:
    ranked = [f"{kind}{rank}D" for kind in ("BatchNorm", "InstanceNorm") for rank in (1, 2, 3)]
    return [_source(name) for name in (*_SOURCES, *ranked)]


def mended_sublayer(c: Code, constructor: str, **weights: Val | Weight | None) -> str | None:
    """`Code.sublayer`, for a constructor such as `LayerNorm(8)` that names one of these classes."""
    layer = c.sublayer(constructor, **weights)
    if layer:
        c.define(_source(constructor.partition("(")[0]))
    return layer
