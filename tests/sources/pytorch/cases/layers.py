"""Cases for the operators behind PyTorch's layers."""

from tests.sources.pytorch.cases.inputs import each, lines

ATTEND = "F.scaled_dot_product_attention"
linear = [
    *each("aten.$(x, y.mT)", "matmul linalg_matmul bmm"),
    *each("aten.$(row, row)", "dot vdot outer ger matmul"),
    *each("aten.$(x, y)", "inner linalg_vecdot"),
    "torch.kron(still[0], w(2, 1, 3))",
    "torch.kron(matrix[0], w(2, 3))",
    "torch.addbmm(w(4), x, y.mT, beta=2, alpha=0.5)",
    "torch.addr(w(4, 1), w(4), row, alpha=3)",
    "torch.linalg.multi_dot([still[0, 0], w(10, 3), w(3)])",
    *lines(f"""
        F.linear(heads, w(3, 8), w(3))
        F.linear(matrix, w(4))
        matrix.mm(w(4, 2))
        matrix.mv(w(4))
        i @ j.mT
        torch.addmm(w(2), matrix, w(4, 2), beta=0.5, alpha=2)
        torch.addmv(scalar * nan, matrix, w(4), beta=0)
        torch.baddbmm(w(4), x, y.mT)
        F.bilinear(matrix, line[:, 0], w(3, 4, 11), w(3))
        torch.einsum('nam,nbm->ban', x, y)
        torch.einsum('...a,ab,b->...', w(3, 4) * scalar, w(4, 2), w(2))
        torch.tensordot(x, y, ([0, 2], [0, 2]))
        torch.linalg.cross(x[:, :3], y[:, 1:], dim=1)
        torch.cross(w(2, 3), w(2, 3).flip(0) * scalar)
        {ATTEND}(heads, keys, keys * 2)
        {ATTEND}(heads, keys, keys, is_causal=True, scale=0.7)
        {ATTEND}(heads, keys[:, :2], keys[:, 2:], enable_gqa=True)
        {ATTEND}(heads, heads, heads, mask[:, :, None])
        {ATTEND}(heads, heads, heads, mask[..., None] & other_mask[:, :, None])
        {ATTEND}(heads, heads, heads, torch.where(mask[..., None], y[:, :, None], -inf))
        {ATTEND}(heads[0], keys[0], keys[1])
        aten._scaled_dot_product_flash_attention_for_cpu(heads, keys, keys, 0.0, True)[0]
        layer('MultiheadAttention', 4, 2)(steps, steps * 2, steps)
        layer('TransformerEncoderLayer', 8, 2, 6, batch_first=True)(heads[:, 0])
    """),
]

SQUARE = "(still[..., :4, :4] + 5 * torch.eye(4))"
DEFINITE = "(still @ still.mT + torch.eye(7))"
FACTOR = f"torch.linalg.cholesky({DEFINITE}, upper=$)"
matrices = [
    *each("aten.$(still[..., :3, :3])", "linalg_det det linalg_slogdet slogdet logdet"),
    *each(f"aten.$({SQUARE})", "linalg_inv inverse"),
    *each(f"torch.linalg.matrix_power({SQUARE} / 5, $)", "0 1 5 -2"),
    *each(f"torch.linalg.solve({SQUARE}, $)", "w(4) w(4,2) x[...,:4] still[...,:4,:] w(2,1,1,4,3)"),
    *each(f"torch.linalg.solve_triangular({SQUARE}, w(4, 4), upper=$)", "True False"),
    *each(FACTOR, "True False"),
    *each(f"torch.cholesky_solve(w(7, 2), {FACTOR}, $)", "True False"),
    *each(f"torch.cholesky_inverse({FACTOR}, $)", "True False"),
    *each("torch.linalg.qr(still[..., :3], $)", "'reduced' 'complete' 'r'"),
    *each("torch.linalg.eigvalsh(still[..., :7], $)", "'L' 'U'"),
    *each("torch.linalg.$(still)", "svdvals pinv matrix_rank"),
    *lines(f"""
        torch.matrix_power({SQUARE}, 2)
        torch.linalg.inv_ex({SQUARE}).inverse
        torch.linalg.solve_ex({SQUARE}, w(4)).result
        torch.linalg.solve({SQUARE}, w(2, 4), left=False)
        torch.linalg.solve_triangular({SQUARE}, w(2, 4), upper=True, left=False, unitriangular=True)
        (lambda values, v: v * values[..., None, :].sqrt() @ v.mT)(*torch.linalg.eigh({DEFINITE}))
        (lambda u, values, v: u @ v)(*torch.linalg.svd(still, False))
        torch.linalg.pinv(still, rtol=0.4)
        torch.pinverse(still.mT, 0.4)
        torch.linalg.matrix_rank(still, atol=2.0)
        torch.linalg.matrix_rank(still, rtol=w(4).abs())
        torch.linalg.matrix_rank(still[..., :2] @ w(2, 5))
    """),
]

quantization = lines("""
    torch.fake_quantize_per_tensor_affine(odd[0], 0.1, 3, 0, 255)
    torch.fake_quantize_per_tensor_affine((still[0] * 5).round() / 4, T([0.5]), T([-2]).int(), -8, 7)
    torch.fake_quantize_per_channel_affine(line[0].T, w(4).abs() / 50, T([0, 1, -9, 3]).int(), 1, -99, 99)
    Q.quantize_per_tensor(odd[:, :14], 0.125, -3, -128, 127, torch.int8)
    Q.quantize_per_tensor(x, 0.01, 60, 0, 127, torch.uint8)
    Q.quantize_per_tensor(x.half(), 0.001, 5, -2000, 2000, torch.int32)
    Q.quantize_per_tensor(x, *Q.choose_qparams(x, -128, 127, 1e-4, torch.int8), -128, 127, torch.int8)
    Q.quantize_per_channel(x, w(4).abs() / 50, T([0, 1, -9, 3]), 1, -127, 127, torch.int8)
    Q.quantize_per_channel(x, w(4).abs() / 50, T([0, 1, 9, 3]), 1, 0, 255, torch.uint8)
    Q.dequantize_per_tensor(byte, 0.1, 7, 0, 255, torch.uint8, out_dtype=torch.float16)
    Q.dequantize_per_tensor(small, 0.1, 0, -99, 99, torch.int32)
    Q.dequantize_per_tensor(small, T(0.1), T(4), -99, 99, torch.int32)
    Q.dequantize_per_channel(small.char(), w(4).abs(), None, 1, -128, 127, torch.int8)
    Q.dequantize_per_channel(small, w(4).abs(), T([0, 1, -9, 3]), 1, -128, 127, torch.int32)
    Q.choose_qparams(positive, 0, 255, 1e-4, torch.uint8)
    Q.choose_qparams(x * 0, -128, 127, 1e-4, torch.int8)
""")

convolution = lines("""
    F.conv1d(x, w(6, 2, 2), w(6), padding=2, groups=2)
    F.conv1d(line[0], w(3, 4, 2), stride=3)
    F.conv2d(image, w(3, 4, 3, 2), w(3), (2, 1), (1, 0), (1, 2))
    F.conv2d(image, w(3, 4, 4, 2), padding='same', dilation=(1, 3))
    F.conv3d(volume, w(2, 1, 2, 3, 1), padding='valid', groups=2)
    aten._convolution_mode(line, w(3, 4, 2), None, [1], 'same', [1], 1)
    F.conv_transpose1d(line, w(4, 2, 3), w(4), 2, 1, 1, 2)
    F.conv_transpose1d(line, w(4, 2, 3), w(2), 1, 0, 2, 1, 3)
    F.conv_transpose2d(image, w(4, 3, 3, 2), w(3), (3, 2), (2, 0), (2, 1))
    F.conv_transpose3d(volume, w(2, 1, 2, 2, 2), stride=2)
    aten.convolution(image, w(4, 1, 2, 2), None, [2], [1], [1], True, [1], 4)
    aten._convolution(line, w(3, 4, 2), w(3), [1], [1], [2], False, [0], 1, False, False, True, True)
""")

STATISTICS = "w(4), w(4) * 2, w(4) * 3, w(4).abs()"
normalization = lines(f"""
    F.layer_norm(still, (7, 10), w(7, 10), w(7, 10) * 2, 0.1)
    F.layer_norm(x, x.shape[2:])
    aten.native_layer_norm(heads, [8], w(8), None, 1e-5)
    F.rms_norm(heads, (8,), w(8), 0.1)
    F.rms_norm(still * 1e-4, (7, 10))
    F.group_norm(image, 2, w(4), w(4) * 2)
    F.group_norm(matrix, 1)
    aten.native_group_norm(line, w(4), None, line.shape[0], 4, 11, 2, 0.1)
    F.instance_norm(image, weight=w(4))
    layer('InstanceNorm1d', 4, track_running_stats=True)(x)
    layer('BatchNorm2d', 4)(image)
    layer('BatchNorm1d', 4, affine=False)(matrix)
    layer('BatchNorm1d', 4, track_running_stats=False)(x)
    aten.native_batch_norm(x, {STATISTICS}, False, 0.1, 0.01)[0]
    aten._native_batch_norm_legit(x, {STATISTICS}, False, 0.1, 0.01)[0]
    aten._native_batch_norm_legit_functional(x, {STATISTICS}, True, 0.1, 0.01)
    aten._native_batch_norm_legit_no_training(x, {STATISTICS}, 0.1, 0.01)[0]
    aten._native_batch_norm_legit.no_stats(x, w(4), None, True, 0.1, 0.01)
    aten._weight_norm(w(2, 4, 3) * scalar, w(1, 4, 1), 1)
    aten._weight_norm(x, w(1, 1, 1), -1)
    F.local_response_norm(still, 2)
    F.normalize(x)
""")

RANKS = {"1d": "line", "2d": "still", "3d": "volume"}
pooling = [
    *(f"F.max_pool{rank}({x}, 3, 2, 1, ceil_mode=True)" for rank, x in RANKS.items()),
    *(f"F.max_pool{rank}({x}, 2, 3, 1, 2, True, True)" for rank, x in RANKS.items()),
    *(f"F.avg_pool{rank}({x}, 3, 2, 1, True)" for rank, x in RANKS.items()),
    *(f"F.adaptive_avg_pool{rank}({x}, 3)" for rank, x in RANKS.items()),
    *(f"F.adaptive_max_pool{rank}({x}, 3, True)" for rank, x in RANKS.items()),
    *lines("""
        F.max_pool2d(image, (3, 2), 2, 1)
        F.max_pool2d(still[0], 2, return_indices=True)
        F.max_pool2d(still, 2, 4, 1, ceil_mode=True)
        F.max_pool2d(still.round(), 3, 1, return_indices=True)
        F.avg_pool2d(image, 2)
        F.avg_pool2d(still, (3, 2), 3, 1, True, False)
        F.avg_pool2d(still, 3, 2, 1, True, divisor_override=5)
        F.adaptive_avg_pool2d(image, 1)
        F.adaptive_avg_pool2d(still, (None, 5))
        aten._adaptive_avg_pool2d(image, [3, 20])
        aten._adaptive_avg_pool3d(volume[0], [3, 1, 4])
        F.adaptive_max_pool2d(still, 1, True)
        F.adaptive_max_pool2d(still.round(), (7, 2), True)
        F.max_unpool2d(*F.max_pool2d(still, 2, return_indices=True), 2, output_size=(7, 10))
        F.max_unpool3d(*F.max_pool3d(volume[0], 2, return_indices=True), 2, output_size=(4, 5, 6))
    """),
]

PLANAR = "'nearest' 'nearest-exact' 'bilinear' 'bicubic'"
GRID = "(line[..., :6].reshape(-1, 3, 4, 2))"
images = [
    "F.affine_grid(line[:, :2, :3], (line.shape[0], 1, 1, 5), True)",
    *each("F.interpolate(image, scale_factor=2, mode=$)", PLANAR),
    *each("F.interpolate(image, scale_factor=(1.7, 0.6), mode=$)", PLANAR),
    *each("F.interpolate(still, scale_factor=(1.1, 2.05), mode=$)", PLANAR),
    *each("F.interpolate(still, (1, 13), mode=$)", PLANAR),
    *each("F.interpolate(still, image.shape[2:], mode=$)", PLANAR),
    *each("F.interpolate(still, (9, 1), mode=$, align_corners=True)", "'bilinear' 'bicubic'"),
    *each("F.interpolate(still, (3, 14), mode=$, antialias=True)", "'bilinear' 'bicubic'"),
    *each("F.interpolate(line, 4, mode=$)", "'nearest' 'nearest-exact' 'linear' 'area'"),
    *each("F.interpolate(volume, (3, 7, 6), mode=$)", "'nearest' 'nearest-exact' 'trilinear'"),
    *each(
        f"F.grid_sample(image, {GRID}, $, align_corners=False)", "'bilinear' 'nearest' 'bicubic'"
    ),
    *each(
        f"F.grid_sample(image, {GRID}, padding_mode=$, align_corners=True)", "'border' 'reflection'"
    ),
    *lines(f"""
        F.interpolate(image, scale_factor=1.1, mode='bilinear')
        F.interpolate(w(1, 1, 90).abs() + scalar, scale_factor=0.7, mode='linear')
        F.interpolate(image, scale_factor=1.5, mode='bilinear', align_corners=True)
        aten.upsample_bilinear2d(still, [10, 15], False, 1.5, 1.5)
        aten.upsample_nearest2d(still, [9, 4])
        aten.grid_sampler_2d(image, {GRID}, 2, 1, False)
        aten.grid_sampler_3d(volume, volume[..., :3], 0, 0, False)
        F.affine_grid(line[:, :2, :3], (line.shape[0], 1, 3, 5), False)
        F.pixel_shuffle(image, 2)
        F.pixel_shuffle(volume, 2)
        F.pixel_unshuffle(still[0, :, 1:], 2)
        F.channel_shuffle(image, 2)
        F.unfold(still, (2, 3), (2, 1), 1, 2)
        F.fold(still[..., :6].flatten(1, 2), (3, 5), 2, (2, 1), (1, 0), (1, 2))
    """),
]

recurrent = [
    *each("layer('$', 4, 3)(steps)", "LSTM GRU RNN"),
    *each(
        "layer('$', 4, 3, 2, batch_first=True, bidirectional=True, dropout=0.5)(steps.transpose(0, 1))",
        "LSTM GRU",
    ),
    *each("layer('$Cell', 4, 3)(matrix, line[:, 0, :3])", "GRU RNN"),
    *lines("""
        layer('RNN', 4, 3, nonlinearity='relu', bias=False)(steps, steps[:1, :, :3])
        layer('LSTM', 4, 3)(steps, (steps[:1, :, :3], steps[1:2, :, 1:]))
        layer('LSTM', 4, 3, proj_size=2, bidirectional=True)(steps)
        layer('LSTMCell', 4, 3)(matrix, (line[:, 0, :3], line[:, 1, :3]))
        layer('RNNCell', 4, 3, False, 'relu')(matrix)
    """),
]

POOLED = "F.max_pool2d(still, 3, 2, 1, return_indices=True)"
BOTH = "[True, True, True]"
gradients = lines(f"""
    aten._adaptive_avg_pool2d_backward(still[..., :3, :4], still)
    aten.avg_pool2d_backward(still[..., :4, :6], still, [3, 3], [2, 2], [1, 1], True, False, None)
    aten.max_pool2d_with_indices_backward(still[..., :4, :5], still, [3], [2], [1], [1], False, {POOLED}[1])
    aten.embedding_dense_backward(heads, index, 5, 1, True)
    aten.convolution_backward(line[..., :6], line, w(4, 2, 3), [4], [2], [1], [1], False, [0], 2, {BOTH})
    aten.convolution_backward(line, line[..., :5], w(4, 4, 2), [4], [2], [0], [1], True, [1], 1, {BOTH})
    aten.native_layer_norm_backward(line * 2, line, [11], line[..., :1] * 1, line[..., 1:2] * 1, w(11), w(11), {BOTH})
    aten.native_group_norm_backward(line * 2, line, matrix[:, :2] * 1, matrix[:, 2:] * 1, w(4), line.shape[0], 4, 11, 2, {BOTH})
""")
