"""Core ML's definitions, in plain NumPy."""

import itertools

import numpy as np
from scipy.ndimage import map_coordinates
from scipy.special import expit


def windows(x, kernel, strides, pads, dilations=(1, 1, 1), fill=0.0):
    """`[N, C, *places, *kernel]`"""
    x = np.pad(x, [(0, 0), (0, 0), *pads], constant_values=fill)
    spans = [(k - 1) * d + 1 for k, d in zip(kernel, dilations, strict=False)]
    view = np.lib.stride_tricks.sliding_window_view(x, spans, tuple(range(2, x.ndim)))
    return view[:, :, *(slice(None, None, n) for n in (*strides, *dilations[: len(kernel)]))]


def pool(reduce, x, kernel, strides, pads, fill=np.nan):
    return reduce(windows(x, kernel, strides, pads, fill=fill), axis=tuple(range(-len(kernel), 0)))


def l2(x, axis):
    return np.sqrt(np.nansum(x * x, axis))


def conv(x, w, strides, pads, dilations=(1, 1, 1), groups=1):
    cells = np.split(windows(x, w.shape[2:], strides, pads, dilations), groups, 1)
    axes = [1, *range(x.ndim, 2 * x.ndim - 2)], list(range(1, x.ndim))
    parts = [np.tensordot(*pair, axes) for pair in zip(cells, np.split(w, groups), strict=True)]
    return np.moveaxis(np.concatenate(parts, -1), -1, 1)


def deconv(x, w, strides):
    """The whole result, before any padding is cut off."""
    sizes = [(n - 1) * s + k for n, s, k in zip(x.shape[2:], strides, w.shape[2:], strict=True)]
    y = np.zeros((len(x), w.shape[1], *sizes), np.float32)
    for place in np.ndindex(x.shape[2:]):
        cells = [
            slice(i * s, i * s + k) for i, s, k in zip(place, strides, w.shape[2:], strict=True)
        ]
        y[:, :, *cells] += np.tensordot(x[:, :, *place], w, 1)
    return y


def grid(size, count, mode):
    steps = np.arange(count)
    places = {
        "STRICT_ALIGN_CORNERS": np.linspace(0, size - 1, count),
        "ALIGN_CORNERS": np.linspace(0, size - 1, count) + (count == 1) * (size - 1) / 2,
        "DEFAULT": np.linspace(0, size - size / count, count),
        "OFFSET_CORNERS": (steps + 0.5) * max(1, size - 1) / count,
        "UNALIGN_CORNERS": (steps + 0.5) * size / count - 0.5,
    }
    return places[mode].clip(0, size - 1)


def sample(x, rows, columns, mode="nearest", order=1, value=0.0):
    planes = [
        map_coordinates(
            plane, np.broadcast_arrays(rows, columns), order=order, mode=mode, cval=value
        )
        for plane in x.reshape(-1, *x.shape[-2:])
    ]
    return np.reshape(planes, (*x.shape[:-2], *planes[0].shape))


def bilinear(x, height, width, mode):
    return sample(x, grid(x.shape[-2], height, mode)[:, None], grid(x.shape[-1], width, mode))


def standardized(x, axes, epsilon):
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + epsilon)


def lrn(x, size, alpha, beta, k):
    starts = np.arange(x.shape[1]) - size // 2
    sums = [(x[:, max(start, 0) : start + size] ** 2).sum(1) for start in starts]
    return x / (k + alpha / size * np.stack(sums, 1)) ** beta


def scattered(x, index, updates, combine):
    y = x.copy()
    combine.at(y, index, updates)
    return y


def survivors(boxes, scores, iou, floor, per_class):
    def overlap(i, j):
        low, high = (
            boxes[[i, j], :2] - boxes[[i, j], 2:] / 2,
            boxes[[i, j], :2] + boxes[[i, j], 2:] / 2,
        )
        shared = (high.min(0) - low.max(0)).clip(0).prod()
        is_rival = not per_class or scores[i].argmax() == scores[j].argmax()
        return is_rival * shared / (boxes[[i, j], 2:].prod(1).sum() - shared)

    kept = []
    for i in np.argsort(-scores.max(1)):
        if scores[i].max() >= floor and all(overlap(i, j) <= iou for j in kept):
            kept.append(i)
    return kept


def padded_survivors(boxes, scores, iou, floor, most, per_class):
    images = []
    for one, table in zip(boxes, scores, strict=True):
        kept = survivors(one, table, iou, floor, per_class)[:most] or [table.max(1).argmax()]
        missing = (0, most - len(kept))
        rows = [np.pad(values[kept], [missing, (0, 0)]) for values in (one, table)]
        images.append([*rows, np.pad(kept, missing, constant_values=-1), len(kept)])
    return [np.array(parts) for parts in zip(*images, strict=True)]


def hard_sigmoid(x):
    return (0.2 * x + 0.5).clip(0, 1)


def lstm(
    x,
    h,
    c,
    w,
    r,
    bias,
    peep=(0, 0, 0),
    functions=(expit, np.tanh, np.tanh),
    limit=np.inf,
    coupled=False,
):
    """The gates are input, forget, output and cell."""
    f, g, last = functions
    steps = []
    for row in x:
        i, forget, o, z = np.split(row @ w.T + h @ r.T + bias, 4, 1)
        i = f(i + peep[0] * c)
        c = ((1 - i if coupled else f(forget + peep[1] * c)) * c + i * g(z)).clip(-limit, limit)
        steps.append(h := f(o + peep[2] * c) * last(c))
    return np.array(steps), h, c


def gru(x, h, w, r, bias, f=expit, input_bias=None):
    """The gates are reset, output and update. With an input bias, the reset comes last."""
    steps = []
    for row in x:
        fed = np.split(row @ w.T + (bias if input_bias is None else input_bias), 3, 1)
        own = np.split(h @ r.T + (0 if input_bias is None else bias), 3, 1)
        reset, update = f(fed[0] + own[0]), f(fed[2] + own[2])
        past = (reset * h) @ np.split(r, 3)[1].T if input_bias is None else reset * own[1]
        steps.append(h := (1 - update) * np.tanh(fed[1] + past) + update * h)
    return np.array(steps), h


def rnn(x, h, w, r, bias, f=np.tanh):
    steps = list(itertools.accumulate(x, lambda h, row: f(row @ w.T + h @ r.T + bias), initial=h))
    return np.array(steps[1:]), steps[-1]
