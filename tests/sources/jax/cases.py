"""Groups of JAX functions. Each group is exported as one function, with an open first axis."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from tests.support import floats

EDGES = np.float32([np.nan, -np.inf, -3e38, -2.5, -1, -0.5, -0.0, 0, 1e-20, 0.5, 1, 1.5, 7, np.inf])
AWKWARD = np.stack([EDGES, EDGES[::-1], np.roll(EDGES, 3)])
LIMITS = np.int32([-(2**31), -33, -7, -1, 0, 1, 2, 5, 31, 32, 2**31 - 1])
PAIRS = [np.ascontiguousarray(grid) for grid in np.meshgrid(LIMITS, LIMITS)]
X, IMAGES = floats(3, 6, 8), floats(2, 7, 6, 4)
INDICES = np.int32([[0, 5, -1, 9], [2, 2, -7, 3], [6, 1, 1, -6]])
KERNEL = floats(3, 2, 4, 6)


def each(names, *inputs, module=lax):
    return {name: getattr(module, name)(*inputs) for name in names.split()}


def elementwise(x):
    y, mild = x[:, ::-1], jnp.clip(x, -9, 9)
    return {
        **each("abs neg sign floor ceil exp expm1 log log1p sqrt rsqrt cbrt tanh logistic", x),
        **each("erf erfc is_finite square asin acos atan asinh atanh", x),
        **each("sin cos tan sinh cosh acosh erf_inv", mild),
        **each("add sub mul div max min eq ne lt le gt ge atan2", x, y),
        **each("signbit rint", x, module=jnp),
        "rem": lax.rem(mild, mild[:, ::-1]),
        "pow": lax.pow(mild, mild[:, ::-1]),
        "away": lax.round(x),
        "clamp": lax.clamp(-1.0, x, y),
        "int32": x.astype("int32"),
        "uint8": x.astype("uint8"),
        "bool": x.astype(bool),
        "bits": x.view("int32"),
        "halved": (x.view("uint32") >> 1).view("float32"),
        "coarse": lax.reduce_precision(x * 1.001, 5, 7),
        "float8": [
            (x * factor).astype(dtype).astype("float32")
            for dtype, factors in (("float8_e4m3fn", (464, 490)), ("float8_e5m2", (6e4, 61440)))
            for factor in factors
        ],
        "copysign": jnp.copysign(2.0, x),
    }


def integers(x, y):
    u, v, p, q = x.astype("uint32"), y.astype("uint32"), x > 0, y > 1
    return {
        **each("add sub mul div rem max min bitwise_and bitwise_or bitwise_xor lt", x, y),
        **each("shift_left shift_right_logical shift_right_arithmetic", x, y),
        **each("neg abs sign bitwise_not population_count clz", x),
        "unsigned": each("add mul div rem max gt shift_right_arithmetic", u, v),
        "flags": each("max min bitwise_xor lt eq", p, q),
        "floor": each("floor_divide mod", x, y, module=jnp),
        "bytes": lax.bitcast_convert_type(x[0], "uint8"),
    }


def shapes(x):
    n = x.shape[0]
    return {
        "reshape": x.reshape(n * 2, 3, 8).transpose(2, 0, 1),
        "spread": lax.broadcast_in_dim(x[0], (6, n, 8, 2), (0, 2)),
        "tile": jnp.tile(x, (2, 1, 2)),
        "join": jnp.concatenate([x, x[:1], jnp.ones((n, 6, 8))]),
        "pad": lax.pad(x, 3.0, [(1, 0, 0), (-1, 2, 1), (0, -3, 2)]),
        "open_pad": jnp.pad(x, [(n, 1), (0, 0), (0, 0)]),
        "reflect": jnp.pad(x, [(0, 0), (2, 3), (1, 0)], "reflect"),
        "edge": jnp.pad(x, [(0, 0), (1, 2), (0, 0)], "edge"),
        "slices": [x[::-1, 1::2, 5:1:-2], x[1:], x[-1], x[:, :0]],
        "iota": jnp.arange(n)[:, None] + jnp.eye(n, 4),
        "size": x.mean(0) * n,
        "resize": jax.image.resize(x, (n, 9, 4), "linear"),
        "empty": x[:, :0].sum(1),
    }


def indexing(x, i):
    window = lax.GatherDimensionNumbers((0, 2, 3), (), (2, 1))
    patch = lax.ScatterDimensionNumbers((1, 2), (), (0, 1))
    rows, first = x[:, :4], i[0]
    return {
        "take": [jnp.take(x, i, axis=1, mode=mode) for mode in ("fill", "clip", "wrap")],
        "along": jnp.take_along_axis(x, i[:, :, None], 1),
        "elements": jnp.take_along_axis(x[:, 0], i, 1),
        "pairs": x[:, first, first[::-1]],
        "mapped": jax.vmap(lambda row, at: lax.dynamic_slice(row, at[:2], (2, 3)))(x, i),
        "windows": lax.gather(x[:1], i[:, 2:], window, (1, 2, 3), mode="clip"),
        "slice": lax.dynamic_slice(x, (0, first[3], first[2]), (1, 3, 2)),
        "update": lax.dynamic_update_slice(x, x[:1, :2, :3], (0, first[1], first[3])),
        "combine": [getattr(x.at[:, i[-1]], how)(rows) for how in ("add", "mul", "min", "max")],
        "set": x.at[:, jnp.array([4, 0, 9, 1])].set(rows),
        "apply": x.at[:, first].apply(jnp.tanh),
        "each": jax.vmap(lambda row, at: row.at[at].add(1.0))(x, i),
        "patches": lax.scatter_add(x[0], i[:, :2], x[:, :2, :3], patch),
        "flags": (x > 0).at[:, first].max(rows > 1),
        "segments": jax.ops.segment_sum(x[0, :4], first, 6),
    }


def reductions(x):
    ties = jnp.nan_to_num(x).clip(-1, 1).round()
    return {
        **each("max min argmax argmin sort argsort any all", x, 1, module=jnp),
        "plain": each("sum prod mean var cumsum cumprod argmax", ties, 1, module=jnp),
        "running": [each("cummax cummin cumsum", ties, 1, True), ties.cumsum(0)],
        "logsumexp": lax.cumlogsumexp(ties, 1),
        "descending": jnp.argsort(x, descending=True),
        "keys": lax.sort((ties, -x, x), num_keys=2),
        "open": jnp.sort(ties, 0),
        "top": lax.top_k(ties, 11),
        "initial": ties.max(1, initial=0.5),
        "xor": lax.reduce(ties.astype("int32"), 0, lax.bitwise_xor, (0, 1)),
        "searched": jnp.searchsorted(jnp.linspace(-2, 2, 5), ties),
    }


def windows(x):
    def conv(strides, padding, kernel=KERNEL, x=x, **more):
        layout = ("NHWC", "HWIO", "NHWC")
        return lax.conv_general_dilated(
            x, kernel, strides, padding, dimension_numbers=layout, **more
        )

    def pool(x, start, join, *more, size=(1, 3, 2, 1), padding="SAME"):
        return lax.reduce_window(x, start, join, size, (1, 2, 1, 1), padding, *more)

    whole, odd = (x * 9).astype("int32"), [(0, 0), (-1, 3), (2, 0), (0, 0)]
    return {
        "same": conv((2, 1), "SAME", rhs_dilation=(1, 2)),
        "cropped": conv((1, 2), [(-1, 2), (0, -1)]),
        "grouped": conv((1, 1), "VALID", KERNEL[:, :, :2], feature_group_count=2),
        "up": conv(
            (1, 1), [(2, 3), (0, 1)], KERNEL[:, :, :2], lhs_dilation=(2, 3), feature_group_count=2
        ),
        "up_and_down": conv((2, 1), [(1, 1), (4, 0)], lhs_dilation=(3, 2)),
        "batches": conv((1, 1), "VALID", x=jnp.concatenate([x[:1], -x[:1]]), batch_group_count=2),
        "integers": conv((1, 1), "SAME", (KERNEL * 9).astype("int32"), whole),
        "pools": [pool(x, *how) for how in ((-np.inf, lax.max), (np.inf, lax.min), (0.0, lax.add))],
        "odd": pool(x, -np.inf, lax.max, padding=odd),
        "dilated": pool(x, 0.0, lax.add, (1, 2, 1, 1), (1, 1, 2, 1), padding=odd),
        "channels": pool(x, 0.0, lax.add, size=(1, 1, 1, 3)),
        "product": pool(whole, 1, lax.mul),
        "gradient": jax.grad(lambda x: (pool(x, -np.inf, lax.max) ** 2).sum())(x),
        "einsum": jnp.einsum("bhwc,bvwc->cbvh", x, x),
        "outer": jnp.einsum("bc,d->dcb", whole[:, 0, 0], whole[0, 0, 0]),
    }


def control(x, i):
    def step(state, row):
        return jnp.tanh(state + row), (state, row.sum())

    branches = [jnp.sin, lambda x: x * 2, jnp.ones_like]
    return {
        "scan": lax.scan(step, x[0], x),
        "backwards": lax.scan(step, x[:, 0], x.swapaxes(0, 1), reverse=True),
        "while": lax.while_loop(lambda s: s[0] < 9, lambda s: (s[0] * 2, s[1] + x), (1, x)),
        "never": lax.fori_loop(0, i[0, 2], lambda _, y: y * 2, x),
        "switch": [lax.switch(i[0, k], branches, x) for k in range(3)],
        "cond": lax.cond(x.sum() > 0, lambda: x, lambda: -x),
        "barrier": lax.optimization_barrier(x),
        "random": jax.random.uniform(jax.random.key(i[0, 1]), (2, 3)),
    }


def algebra(x):
    square = x[:, :4, :4] + 3 * jnp.eye(4)
    positive, z = square @ square.mT, jnp.fft.rfft(x)
    return {
        **each("inv det", square, module=jnp.linalg),
        "qr": [jnp.linalg.qr(x), jnp.linalg.qr(x.mT, "complete"), jnp.linalg.qr(jnp.triu(square))],
        "complex": each("sqrt rsqrt log log1p exp expm1 sin cos tan tanh sign", z[0] / 4 + 0.1j),
        "solve": jnp.linalg.solve(square, x[:, :4]),
        "cholesky": [jnp.linalg.cholesky(positive), jnp.linalg.cholesky(-positive)],
        "triangle": lax.linalg.triangular_solve(square, x[:, :, :4], transpose_a=True),
        "spectrum": [abs(z), jnp.fft.irfft(z * z.conj() / (z + 9j)), jnp.fft.ifft2(z[:, 1:]).imag],
    }


def spectra(x):
    symmetric, eigh, svd = x @ x.mT, jnp.linalg.eigh, jnp.linalg.svd
    (w, v), (u, s, vt) = eigh(symmetric[0]), svd(x[0])
    batched = eigh(symmetric)[1]
    return {
        "values": [w, s, jnp.linalg.eigvalsh(x[:, :, :6], "U"), jnp.linalg.svdvals(x.mT)],
        "whitening": v @ jnp.diag(w**-0.5) @ v.T,
        "signed": batched * jnp.sign(batched[:, :1]),
        "largest": [jnp.outer(v[:, -1], v[:, -1]), u[:, :2] * s[:2] @ vt[:2]],
        "pinv": [jnp.linalg.pinv(y) for y in (x, x.mT, x[0] * 0, jnp.ones((4, 3)) * s[0])],
        "nan": jnp.linalg.svdvals(x[0].at[1, 1].set(np.nan)),
        "hessenberg": jax.scipy.linalg.hessenberg(x[:, :, :6]),
        "tridiagonal": [lax.linalg.tridiagonal(x[:, :, :6], lower=side) for side in (True, False)],
        "banded": lax.linalg.tridiagonal_solve(x[:, 0], x[:, 1], x[:, 2], x.mT),
    }


def complex_numbers(x, i):
    z = lax.complex(x[:, :4, :4], x[:, :4, 4:])
    return {
        "inverse": jnp.linalg.inv(z),
        "cholesky": jnp.linalg.cholesky(z @ z.mT.conj(), upper=True),
        "adjoint": lax.linalg.triangular_solve(z, z, transpose_a=True, conjugate_a=True),
        **each("sum prod max cumsum cumprod argsort", z, 1, module=jnp),
        "sort": jnp.sort(z.round(), 2),
        "scatters": [getattr(z.at[:, i[1]], how)(z) for how in ("add", "mul")],
    }


def random_bits(i):
    state, key = i[0].view("uint32") * 77777777, jax.random.key(i[0, 1], impl="rbg")
    draws = [((), "uint32"), ((3, 5, 3), "uint32"), ((3, 4, 2), "uint8")]
    return {
        "threefry": jax.random.bits(jax.random.fold_in(state[:2], 3), (i.shape[0], 3)),
        "rbg": jax.random.bits(key, (i.shape[0], 3)),
        "generators": [
            lax.rng_bit_generator(state, shape, dtype, algorithm)
            for algorithm in (lax.RandomAlgorithm.RNG_THREE_FRY, lax.RandomAlgorithm.RNG_PHILOX)
            for shape, dtype in draws
        ],
    }


GROUPS = {
    elementwise: [AWKWARD],
    integers: PAIRS,
    shapes: [X],
    indexing: [X, INDICES],
    reductions: [AWKWARD],
    windows: [IMAGES],
    control: [X, INDICES],
    algebra: [X],
    spectra: [X],
    complex_numbers: [X, INDICES],
    random_bits: [INDICES],
}
