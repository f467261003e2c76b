from typing import Any

import paddle


def tracked(*tensors: Any) -> list[Any]:
    """All get a gradient if one needs it. Some kernels go wrong otherwise."""
    results = list(tensors)
    given = [x for x in tensors if x is not None]
    if paddle.in_dynamic_mode() and any(not x.stop_gradient for x in given):
        for i, x in enumerate(tensors):
            if x is not None and x.stop_gradient:
                results[i] = x.detach()
                results[i].stop_gradient = False
    return results
