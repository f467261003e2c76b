"""Cases for the operators that work on each element, and for reductions."""

from tests.sources.pytorch.cases.inputs import each, lines

UNARY = """abs acos acosh asin asinh atan atanh ceil cos cosh deg2rad erf erfc exp exp2 expm1 floor
frac lgamma log log10 log1p log2 neg rad2deg reciprocal rsqrt sigmoid sign sin sinc sinh sqrt square
tan tanh trunc round absolute arccos arcsin arctan fix negative sgn special_erf special_erfc
special_expit special_expm1 special_gammaln special_log1p isfinite isinf isnan isneginf isposinf
signbit logical_not logit special_logit nan_to_num digamma erfinv arccosh arcsinh arctanh special_psi
special_digamma special_erfinv special_exp2 special_ndtr special_ndtri special_sinc"""
BINARY = """add sub subtract rsub mul multiply div divide true_divide atan2 arctan2 copysign fmax fmin
heaviside hypot logaddexp maximum minimum max min xlogy special_xlog1py pow eq ne lt le gt ge greater
greater_equal less less_equal not_equal isclose logical_and logical_or logical_xor
special_xlogy"""
BITWISE = "bitwise_and bitwise_or bitwise_xor __and__ __or__ __xor__"

elementwise = [
    *each("aten.$(odd)", UNARY),
    *each("aten.$(odd[0], crossed)", BINARY),
    *each("aten.$(i)", "abs ceil exp neg sign sqrt isnan isinf isfinite bitwise_not signbit round"),
    *each("aten.$(i, j)", f"{BITWISE} floor_divide fmod remainder div maximum isclose"),
    *each("aten.$(mask, other_mask)", f"{BITWISE} add mul maximum minimum lt eq"),
    *each("aten.$(i, index)", "bitwise_left_shift bitwise_right_shift __lshift__ __rshift__ pow"),
    *each("aten.$(x, y)", "floor_divide fmod remainder"),
    *each("aten.$(i, 2.5)", "add mul div remainder floor_divide pow lt eq"),
    *each("aten.$(small, x)", "add sub mul ge"),
    *each("odd ** $", "2 3 0.5 -0.5 -1 0 1.7"),
    *each("torch.div(i, j, rounding_mode=$)", "'floor' 'trunc' None"),
    *each("torch.div(x, 0.3, rounding_mode=$)", "'floor' 'trunc'"),
    *lines("""
        torch.ldexp(x, i)
        ~mask
        -byte
        byte + 200
        byte > small
        x * d
        x + scalar.double()
        small * count
        2 ** x
        1 - x
        7 % j
        i ** 3
        x * x.shape[0]
        x > x.shape[0] / 7
        torch.float_power(positive, y)
        torch.add(x, y, alpha=0.5)
        torch.sub(i, 3, alpha=2)
        aten.add.Scalar(x, 2, 3)
        torch.rsub(x, 1.5, alpha=2)
        torch.addcmul(x, y, row, value=0.3)
        torch.addcdiv(x, y, positive, value=2)
        torch.lerp(x, y, 0.3)
        torch.lerp(x, y, positive)
        torch.round(x, decimals=1)
        torch.round(x * 100, decimals=-1)
        odd.clamp(-1, 2)
        odd.clamp(2, -1)
        odd.clip(max=0.5)
        odd.clamp_min(0)
        i.clamp_max(1.5)
        x.clamp(y, positive)
        torch.logit(odd, 0.1)
        torch.nan_to_num(odd, 1.0, 2.0, -3.0)
        torch.isclose(odd[0], crossed, 0.5, 0.1, True)
        torch.where(mask, x, i)
        torch.where(mask, 1, 0.5)
        torch.where(mask, other_mask, False)
        x.masked_fill(mask[:, :1], -inf)
        i.masked_fill(mask, count)
    """),
]

activations = [
    *each("aten.$(odd)", "relu relu6 hardtanh leaky_relu rrelu elu selu celu hardsigmoid"),
    *each("aten.$(odd)", "softplus log_sigmoid hardshrink softshrink"),
    *each("aten.$(x * 9)", "gelu silu mish hardswish"),
    *each("aten.$(x, 1)", "softmax log_softmax special_softmax special_log_softmax"),
    *each("aten.$(x, -1, False)", "_softmax _log_softmax"),
    *each("aten.$(x, 0.3, False)", "dropout feature_dropout alpha_dropout feature_alpha_dropout"),
    *lines("""
        i.relu()
        F.hardtanh(x, -0.2, 0.7)
        F.leaky_relu(x, -2.0)
        F.prelu(x, w(4))
        F.prelu(matrix, w(4))
        F.prelu(x, w(1))
        F.elu(x, 0.5)
        aten.elu(x, 0.5, 2)
        aten.elu(x, 0.5, 2, 3)
        F.celu(x, 2.0)
        F.celu(x, -2.0)
        F.gelu(x, approximate='tanh')
        F.softplus(x, 3.0, 1.0)
        F.threshold(odd, 0.5, -3)
        F.glu(x, 1)
        ties.softmax(-1)
        scalar.softmax(0)
        x.softmax(0, torch.float64)
        aten._safe_softmax(x.masked_fill(mask, -inf), 1)
        aten.native_dropout(x, 0.3, False)
        F.dropout(x, 1.0, True)
    """),
]

scalars = [
    *each("x.shape[0] $ x.shape[2]", "+ - * / // %"),
    *each("count.item() $ 2", "** << >> // % & |"),
    *each("torch.scalar_tensor(count.item() $ 2)", "== != < <= > >="),
    *lines("""
        -count.item() // 3
        x.numel()
        aten.sym_stride(x.transpose(0, 2), 2)
        scalar.item() * 2
        aten._local_scalar_dense(count)
        math.trunc(scalar.item())
        math.floor(x.shape[2] / 3)
        math.ceil(x.shape[2] / 3)
        torch.sym_int(x.shape[2] * 0.7)
        torch.sym_float(x.shape[2]) ** 0.3
        torch.sym_sqrt(x.shape[2])
        torch.sym_max(count.item(), 2)
        torch.sym_min(count.item(), 2)
        torch.scalar_tensor(torch.sym_not(count.item() > 2))
        torch.sym_ite(count.item() > 2, x.shape[0], x.shape[2])
        torch.scalar_tensor((count.item() > 2) & (scalar.item() < 9))
    """),
]

reductions = [
    *each("torch.linalg.matrix_norm(still[0], $)", "2 -2 'nuc'"),
    "torch.linalg.matrix_norm(still[0], 2, (2, 0), True)",
    "torch.renorm(x, 2, 1, 3.5)",
    "torch.msort(x)",
    *each("aten.$(x)", "sum mean prod max min amax amin argmax argmin var std median norm"),
    *each("aten.$(x, [0, -1], True)", "sum mean amax amin logsumexp special_logsumexp nansum"),
    *each("aten.$(ties, -1)", "max min argmax argmin cummax cummin cumsum cumprod"),
    *each("aten.$(ties, [-1])", "amax logsumexp nansum count_nonzero"),
    *each("aten.$(i, 1, True)", "prod max min argmax any all"),
    *each("aten.$(mask)", "sum any all max"),
    *each("aten.$(mask, 1)", "cumsum max any"),
    *each("aten.$(x[:, :0], [1])", "sum any all mean"),
    *each("aten.$(scalar, 0)", "sum max argmax cumsum sort"),
    *each("aten.$(x, [1], correction=2, keepdim=True)", "var std var_mean std_mean"),
    *each("aten.$(x, 2)", "cumsum cumprod logcumsumexp argsort sort median"),
    *each("torch.linalg.vector_norm(x, $, (0, 2))", "2 1 0 3 -1 inf -inf"),
    *each("torch.linalg.matrix_norm(w(2, 4, 3) * scalar, $, (2, 1))", "'fro' 1 -inf"),
    *lines("""
        aten.any(mask, [])
        x[x > 99].mean()
        small.sum(1, dtype=torch.float64)
        x.argmax(keepdim=True)
        torch.aminmax(x, dim=1)
        x.var(False)
        x.std(2, False, True)
        scalar.var(correction=0)
        aten.norm(x, 1, [1], True)
        aten.frobenius_norm(x, [1, 2])
        torch.linalg.norm(x)
        torch.linalg.norm(w(3, 4) * scalar, inf)
        torch.linalg.norm(x, 1, 1)
        x.diff(2, 1, y)
        mask.diff(dim=1)
        ties.sort(stable=True, descending=True)
        ties.argsort(dim=-1, stable=True)
        i.sort(stable=True, dim=0)
        ties.topk(3).values
        x.topk(2, 1, False)
        x.topk(x.shape[2] - 1)
        x.kthvalue(2, 1, True)
        ties.median(-1).values
        i.unique(return_inverse=True, return_counts=True)
        aten._unique(i)[0]
    """),
]

statistics = [
    *each(
        "torch.quantile(x, T([0, 0.125, 0.3, 0.5, 1]), 2, interpolation=$)",
        "'linear' 'lower' 'higher' 'midpoint' 'nearest'",
    ),
    *lines("""
        torch.quantile(x, 0.995)
        torch.quantile(x, T([0.2, 0.7]), keepdim=True)
        torch.quantile(ties[:, :2], 0.25, -1, True)
        ties[:, :2].nanmean(-1)
        (x * nan).nanmean((0, 1), True)
        torch.bincount(ids)
        torch.bincount(ids[:0], minlength=2)
        torch.bincount(ids, matrix[:, 0], 9)
        torch.histc(x, 7, -1, 0.5)
        torch.histc(index.float(), 4, 0, 3)
        torch.histc(x, 3)
        torch.histc(x * 0, 4)
        torch.unique_consecutive(index, return_inverse=True, return_counts=True)
        torch.unique_consecutive(ids[:0])
    """),
]

losses = [
    *each("F.kl_div(x, positive * mask, reduction=$)", "'none' 'sum' 'batchmean'"),
    "F.kl_div(x, y, reduction='none', log_target=True)",
    "torch.dist(x, y, 3)",
    *each("F.$(x, y)", "mse_loss l1_loss huber_loss smooth_l1_loss cosine_similarity"),
    *each(
        "F.cross_entropy(x, index[:, 0], w(4).abs(), ignore_index=1, reduction=$)", "'none' 'mean'"
    ),
    *each("torch.cdist(x, y[:, :3], $)", "2 1 inf"),
    *lines("""
        F.huber_loss(x, y, 'none', 0.3)
        F.smooth_l1_loss(x, y, reduction='sum', beta=0.3)
        F.binary_cross_entropy(mask.float(), y.sigmoid(), row, reduction='none')
        F.binary_cross_entropy_with_logits(x * 30, y.sigmoid(), row, pos_weight=positive)
        F.cross_entropy(matrix, ids, w(4).abs(), label_smoothing=0.2)
        F.cross_entropy(x, y.softmax(1), w(4).abs(), label_smoothing=0.2)
        F.nll_loss(x, index[:, 0], reduction='sum')
        aten.nll_loss(matrix, ids)
        F.cosine_similarity(x * 0, y[:1], -1)
        F.pairwise_distance(x, y, 3, keepdim=True)
        aten._cdist_forward(x, y, 2, None)
        F.pdist(w(5, 3) * scalar)
        aten._pdist_forward(w(5, 3) * scalar, 1)
    """),
]

Z, W = "torch.complex(x, y)", "torch.polar(positive, x)"
complex_numbers = [
    *each(f"aten.$({Z})", "abs angle real imag conj _conj conj_physical exp square neg sum"),
    *each(f"{Z} $ {W}", "+ - * /"),
    *each(f"{Z} $ positive", "+ - * /"),
    *lines(f"""
        odd.angle()
        x * 2j + 1
        1 / {W}
        {Z}.transpose(1, 2) @ {W}
        torch.einsum('nam,nbm->nab', {Z}, {W})
        torch.cat([{Z}, x], 1)[:, 1::2].flatten(1)
        torch.where(mask, {Z}, 0)
        F.pad({Z}, (1, 2))
        x.to(torch.complex128)
        torch.complex(x, row)
        torch.view_as_real(torch.view_as_complex(heads.reshape(*x.shape, 4, 2)) * 1j).flatten(3)
        written({Z}, lambda z: z[:, 1].mul_(2j))
        written({Z}, lambda z: z.imag.add_(1))
    """),
]

C = "torch.complex(still, still.flip(0))"
fourier = [
    *each("torch.fft.$(5, 0.3)", "fftfreq rfftfreq"),
    "torch.fft.fftfreq(6)",
    *each(f"torch.fft.$({C} / 9)", "fft fft2 fftn ifft ifft2 ifftn irfft irfft2 irfftn"),
    *each("torch.fft.$(still / 9)", "fft rfft rfft2 rfftn"),
    *each("torch.fft.$(x)", "fft rfft fftshift ifftshift"),
    *each(f"torch.fft.$({C}, 8, 2, 'ortho')", "fft ifft irfft"),
    *each(f"torch.fft.$({C}, (5, -1), (3, 1), 'forward')", "fftn ifft2"),
    *each("torch.$_window(9) * scalar", "hann hamming blackman"),
    *lines(f"""
        torch.fft.irfft2(torch.fft.rfft2(image, norm='ortho'), image.shape[2:], norm='ortho')
        aten._fft_c2c({C}, [1, 3], 1, False)
        aten._fft_r2c(still, [2, 3], 2, True)
        aten._fft_r2c(still, [2], 0, False)
        aten._fft_c2r(torch.fft.rfft(still), [3], 2, 10)
        torch.hamming_window(6, False, 0.6, 0.4) * scalar
        torch.hann_window(1) * scalar
        torch.stft(still.flatten(1), 16, 5, 11, torch.hann_window(11), return_complex=True)
        aten.stft.center(still.flatten(1), 12, None, None, w(12), True, 'constant', True, False, True)
        torch.istft(torch.complex(w(2, 5, 9), w(2, 5, 9) * scalar), 8, 2, 8, torch.hann_window(8))
        torch.istft(torch.complex(w(5, 9), w(5, 9) * scalar), 8, 3, normalized=True, length=20)
    """),
]
