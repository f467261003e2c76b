"""Holds the gradients of a converted model to the finite differences of its own results."""

from itertools import combinations

import numpy as np

from tests.targets.paddle.support import paddle, ported, trainable

STEP, SAMPLES = 2**-8, 6


class Loss:
    """A fixed random mix of a model's floating-point results."""

    def __init__(self, net, feed, settings):
        self.net, self.inputs = net, [paddle.to_tensor(x) for x in feed]
        self.tensors = trainable(net) | {
            f"input {i}": x
            for i, x in enumerate(self.inputs)
            if x.dtype in (paddle.float32, paddle.float64) and x.size and i not in settings
        }
        random = np.random.default_rng(0)
        self.mix = [random.normal(size=y.shape) * np.isfinite(y) for y in self.values()]

    def results(self):
        paddle.seed(0)
        results = paddle.utils.flatten(self.net(*self.inputs))
        return [y for y in results if y.dtype in (paddle.float32, paddle.float64)]

    def values(self):
        with paddle.no_grad():
            return [y.numpy().astype(float) for y in self.results()]

    def gradients(self, trained):
        for name, x in self.tensors.items():
            x.stop_gradient = name not in trained
            x.clear_gradient(False)
        terms = [
            (y.astype("float64") * paddle.to_tensor(mix)).sum()
            for y, mix in zip(self.results(), self.mix, strict=True)
            if not y.stop_gradient
        ]
        if terms:
            sum(terms).backward()
        found = {name: self.tensors[name] for name in trained}
        return {
            k: np.zeros(x.shape) if x.grad is None else x.grad.numpy() for k, x in found.items()
        }

    def slopes(self, name, place):
        """To the left and to the right, which differ at a kink; and how much they are rounded."""
        x, before = self.tensors[name], self.values()
        original, slopes, rounding = x.numpy(), [], 0
        for step in -STEP, STEP:
            moved = original.copy()
            moved.flat[place] += step
            x.set_value(moved)
            change = 0
            for new, old, mix in zip(self.values(), before, self.mix, strict=True):
                differs = (new != old) & (mix != 0)
                change += ((new[differs] - old[differs]) * mix[differs]).sum()
                rounding += np.linalg.norm(old[differs] * mix[differs]) * 2e-7 / STEP
            slopes.append(change / step)
        x.set_value(original)
        return slopes, rounding


def mixes(names):
    """Every choice of trained tensors; of many, each alone and each left out."""
    counts = range(1, len(names)) if len(names) <= 5 else (1, len(names) - 1)
    return [chosen for count in counts for chosen in combinations(names, count)]


def check_gradients(source, feed, folder, settings=(), optimize=True):
    """In both modes. `settings` are the places of the inputs that have no gradient."""
    net, random = ported(source, folder, optimize=optimize), np.random.default_rng(0)
    for mode in net.eval, net.train:
        mode()
        loss = Loss(net, feed, settings)
        whole = loss.gradients(list(loss.tensors))
        for name, gradient in whole.items():
            about = f"{name} in {mode.__name__} mode"
            assert list(gradient.shape) == list(loss.tensors[name].shape), about
            assert np.isfinite(gradient).all(), about
            for place in random.permutation(gradient.size)[:SAMPLES]:
                slopes, rounding = loss.slopes(name, place)
                got = gradient.flat[place]
                slack = 1e-3 * (1 + abs(got)) + rounding + np.ptp(slopes) / 4
                assert min(slopes) - slack <= got <= max(slopes) + slack, (about, got, slopes)
        for trained in mixes(list(whole)):
            for name, gradient in loss.gradients(trained).items():
                about = f"{name} in {mode.__name__} mode, where only {trained} train"
                np.testing.assert_allclose(gradient, whole[name], 1e-4, 1e-5, err_msg=about)
        for x in loss.tensors.values():
            x.stop_gradient = False
