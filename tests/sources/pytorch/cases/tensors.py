"""Cases for the operators that make, move, pick and overwrite elements."""

from tests.sources.pytorch.cases.inputs import each, lines

creation = [
    *each("torch.$(3, 5, -1)", "tril_indices triu_indices"),
    "torch.triu_indices(4, 4, 1, dtype=torch.int32)",
    "torch.logspace(-1, 2, 5, 3)",
    *each(
        "aten.$(x)", "alias alias_copy clone detach detach_copy positive resolve_conj resolve_neg"
    ),
    *each("aten.$(i)", "zeros_like ones_like zero lift_fresh_copy"),
    *each("x.to(torch.$)", "int64 int8 bool float64 float16"),
    *each("torch.$(x.shape[0], 2, dtype=torch.int32)", "zeros ones"),
    *each("i.$((x.shape[2], 0))", "new_zeros new_ones new_empty"),
    *lines("""
        x.transpose(0, 1).contiguous()
        aten._to_copy(mask, dtype=torch.float32)
        x.type_as(i)
        x.to('cpu', torch.float64, copy=True)
        aten.copy(x, i[:1, :, :1])
        torch.empty(x.shape).fill_(2)
        torch.empty_like(x).fill_(scalar)
        torch.empty_strided((2, 3), (1, 2)).copy_(scalar)
        torch.empty_permuted((2, 3), (1, 0)).copy_(scalar)
        torch.full(x.shape, 2.7, dtype=torch.int64)
        torch.full((2,), x.shape[0])
        torch.full_like(x, -inf)
        mask.new_full((2, x.shape[0]), 3)
        torch.scalar_tensor(x.shape[0])
        torch.arange(x.shape[0])
        torch.arange(x.shape[2], -3, -2, dtype=torch.float32)
        torch.arange(0.1, 1.0, 0.3)
        torch.arange(3, 3)
        torch.linspace(-1, 1, 7)
        torch.linspace(0, 10, 4, dtype=torch.int64)
        torch.linspace(2, 3, 1)
        torch.eye(x.shape[0])
        torch.eye(2, 3, dtype=torch.bool)
    """),
]

shapes = [
    *each("torch.$([row, row * 2])", "column_stack row_stack dstack"),
    *each("torch.$([matrix, matrix * 2])", "column_stack dstack"),
    *each("torch.$(still.movedim(0, -1), [1, 2])", "vsplit hsplit dsplit"),
    "torch.hsplit(w(6) * scalar, 3)",
    "torch.block_diag(matrix, row, count)",
    "torch.cartesian_prod(row, w(3), matrix[:, 0])",
    "x.view(torch.int32)",
    *each("aten.$(x, [-1, 2, x.shape[2]])", "view view_copy reshape _unsafe_view"),
    *each("aten.$(x, y.flatten(1))", "view_as reshape_as"),
    *each("aten.$(x[:, :1, None])", "squeeze squeeze_copy"),
    *each("aten.$(x, -2)", "unsqueeze unsqueeze_copy tril triu"),
    *each("aten.$(row)", "atleast_1d atleast_2d atleast_3d t"),
    *each("aten.$(x, [2, -3, 1])", "permute permute_copy"),
    *each("aten.$(x, 0, -1)", "transpose transpose_copy swapaxes swapdims movedim moveaxis"),
    *each("aten.$(matrix)", "t t_copy numpy_T mT fliplr flipud rot90 ravel atleast_3d"),
    *each("aten.$(x[:, :1], [2, -1, 3, x.shape[2]])", "expand expand_copy broadcast_to"),
    *each("aten.$([x, i, y[:, :0]], 1)", "cat concat concatenate"),
    *each("aten.$([x, i])", "stack hstack vstack"),
    *each("aten.$([row, row])", "hstack vstack"),
    *each(
        "aten.$(x, [1, 0, 3], 1)", "split_with_sizes split_with_sizes_copy unsafe_split_with_sizes"
    ),
    *each("aten.$(line, 3, -1)", "split split_copy unsafe_split chunk unsafe_chunk tensor_split"),
    *each("aten.$(x, 1)", "unbind unbind_copy"),
    *lines("""
        small.view(torch.uint8)
        byte.transpose(1, 2).contiguous().view(torch.int16)
        x[:, :0].reshape(0, 3)
        written(w(2, 3) * scalar, lambda t: t.resize_(2, 2))
        x.flatten()
        x.flatten(1)
        image.flatten(0, 1)
        scalar.flatten()
        x.unflatten(1, (-1, 2))
        x[:, :1].squeeze((0, 1))
        x.squeeze(1)
        image.movedim((0, 1), (3, 0))
        row.expand_as(x)
        torch.broadcast_tensors(row, matrix[..., None], scalar)
        torch.meshgrid(row, w(3), matrix[:, 0], indexing='xy')
        torch.meshgrid(row, scalar, indexing='ij')
        x.repeat(2, 1, 3, 1)
        mask.tile(x.shape[0])
        x.flip(0, -1)
        x.rot90(3, (2, 1))
        x.roll((1, -5), (0, 2))
        x.roll(3)
        mask.tril(x.shape[0] - 2)
        torch.cat([T([]), x], -1)
        aten.split.sizes(x, [1, x.shape[2] - 1], 2)
        x.chunk(3, 1)
        torch.cat([x, y], 2).chunk(2, 2)
        line.tensor_split([2, 7, 5], 2)
    """),
]

indexing = [
    *each("torch.nonzero_static(mask, size=$, fill_value=7)", "3 200"),
    "torch.diagflat(matrix, -1)",
    "torch.linalg.diagonal(still, offset=2)",
    *each("aten.$(x, 2, 1, -1, 2)", "slice slice_copy"),
    *each("aten.$(x, -1, -2)", "select select_copy"),
    *each("aten.$(line, 2, -4, 3)", "narrow narrow_copy"),
    *each("aten.$(line, 2, 4, 3)", "unfold unfold_copy"),
    *each("aten.$(line, 2, 2, 1)", "diagonal diagonal_copy"),
    *each("aten.$(line, [2, 3], [5, 2], 1)", "as_strided as_strided_copy"),
    *each("aten.$(mask)", "nonzero argwhere nonzero_numpy"),
    *each("F.embedding_bag(index[:, :, 0], w(4, 3), mode=$, padding_idx=1)", "'sum' 'mean' 'max'"),
    *each(
        "aten.$(w(4, 3), index[0, :, 0] * 1, T([0, 1, 1]))[0]",
        "_embedding_bag _embedding_bag_forward_only",
    ),
    *lines("""
        x[:, 9:]
        x[:, -9:2]
        x[..., x.shape[2] // 2 :]
        x[:, :, x.shape[2] - 1]
        x.narrow(2, 1, x.shape[2] - 1)
        x[:, ids]
        x[:, ids - 4, ids % 2]
        image[ids[:, None] % 2, :, T([0, 2, -1])]
        image[:, :, T([[0], [1]]), T([1, 2, 3])]
        x[mask]
        x[:, mask[0]]
        x[mask[..., 0], 1]
        aten._unsafe_index(x, [None, ids.int()])
        x.index_select(1, ids)
        x.index_select(1, ids[0])
        F.embedding(index, w(4, 3), 0)
        F.embedding_bag(index[0, :, 0], w(4, 3), T([0, 3, 4]), None, 2, False, 'sum', False, w(4), True)
        x.gather(1, index)
        x.gather(1, index[:1, :2, 1:])
        x.take(index)
        x[0, :, :2].take_along_dim(index[0, :3, :1], 0)
        x.take_along_dim(index)
        x.masked_select(mask[0])
        torch.where(mask)
        scalar.nonzero()
        F.one_hot(index, 5)
        x.repeat_interleave(2, 1)
        x.repeat_interleave(T([2, 0, 1, 3]), 1, output_size=6)
        torch.repeat_interleave(ids)
        line.transpose(1, 2).as_strided((3, 2), (4, 1))
        x.diag_embed(-1, 0, 2)
        line.diagonal_scatter(matrix[:, :3], -1, 1, 2)
        row.diag(1)
        line[0].diag(-1)
        line[0].trace()
        torch.searchsorted(T([-1, 0, 0, 1.5]), odd)
        torch.searchsorted(x.sort().values, y, side='right', out_int32=True)
        torch.searchsorted(w(5), x, sorter=w(5).argsort())
        torch.bucketize(i, T([-3, 0, 2]), right=True)
        torch.isin(i, ids, invert=True)
        torch.isin(2, ids)
    """),
]

writing = [
    *each("x.scatter_reduce(1, index, y, $)", "'sum' 'prod' 'mean' 'amax' 'amin'"),
    *each("x.scatter_reduce(1, index, y, $, include_self=False)", "'prod' 'mean' 'amax'"),
    *lines("""
        x.slice_scatter(y[:, 1:3], 1, 1, 3)
        x.slice_scatter(y[..., 1:-1], 2, 1, -1)
        x.slice_scatter(y[..., ::2], 2, None, None, 2)
        x.slice_scatter(y[:, :0], 1, 3, 1)
        x.select_scatter(y[..., 0], 2, -1)
        x.select_scatter(y[..., 0], 2, x.shape[2] - 2)
        x.index_put([mask], scalar)
        x.index_put([ids % 2, ids], row, True)
        aten._unsafe_index_put(x, [None, T([3, 0])], y[:, :2])
        x.index_copy(1, T([2, 0]), y[:, :2])
        x.index_add(1, T([2, 2, 0]), y[:, :3], alpha=2)
        x.index_fill(-1, T([-1, 0]), 5)
        x.masked_scatter(mask[0], y)
        x.scatter(1, y.argsort(1)[:, :2], y)
        x.scatter(1, index[:, :1], 2)
        x.scatter(1, index, 2, reduce='multiply')
        i.scatter_add(1, index, j)
        i.scatter_reduce(1, index, j, 'mean')
        written(x, lambda t: t[:, 1:3].mul_(2))
        written(x, lambda t: t[..., ::2].zero_())
        written(x, lambda t: t[0, :, -1].copy_(w(4)))
        written(x, lambda t: t.view(-1)[1:5].fill_(3))
        written(x, lambda t: t.permute(2, 0, 1)[1].t()[2].add_(1))
        written(x, lambda t: t.transpose(0, 1).reshape(-1).add_(1))
        written(x, lambda t: t.reshape(-1, 2).add_(1))
        written(x, lambda t: t[:, :2].flatten(1)[:, 0].add_(1))
        written(x, lambda t: t[:, :2].flatten(0, 1).add_(1))
        written(x, lambda t: t.to(torch.float32).add_(1))
        written(x, lambda t: t.to(torch.float32, copy=True).add_(1))
        written(x, lambda t: t.mT.contiguous().add_(1))
        written(x, lambda t: F.dropout(t, 0.5, False).relu_())
        written(x, lambda t: t.detach().unsqueeze(0).clamp_(min=0))
        written(x, lambda t: t.chunk(2, 1)[1].sigmoid_())
        written(x, lambda t: t.unbind(1)[2].neg_())
        written(line, lambda t: t.diagonal(0, 1, 2).sub_(9))
        written(x, lambda t: t.__setitem__(mask, 0))
        written(x, lambda t: t.__setitem__(mask, y[mask]))
        written(image, lambda t: t.__setitem__((T([0, 1]), slice(None), T([2, 0])), t[0, :, 1] * 2))
        written(image, lambda t: t.__setitem__((slice(None), T([0, 1]), T([2, 0])), t[:, :2, 1] * 2))
        written(x, lambda t: t.masked_fill_(mask, 1).scatter_add_(1, index, y))
        written(mask, lambda t: t.__iand__(other_mask))
        written(small, lambda t: t.add_(i))
        written(x, lambda t: torch.mul(y, 2, out=t))
        written(x, lambda t: t.unsqueeze_(0).transpose_(0, 2)[1].add_(1))
        (lambda t: (t[:, 0], t * 1, t.add_(1)))(x.clone())
    """),
]

padding = [
    *each("F.pad(image, (1, 2, 3, 0), $)", "'constant' 'reflect' 'replicate' 'circular'"),
    *each("F.pad(line, (-9, 3), $)", "'constant' 'reflect' 'replicate'"),
    *each("aten.$_pad1d(line, [2, 1])", "reflection replication"),
    *each("aten.$_pad2d(line, [2, 1, 0, 3])", "reflection replication"),
    *each("aten.$_pad3d(volume, [2, 1, 0, 3, 1, 1])", "reflection replication"),
    "F.pad(x, (0, x.shape[0], -1, 1), value=-inf)",
    "F.pad(mask, (1, 0), value=True)",
    "aten.constant_pad_nd(i, [1, 2], 7)",
]

control = lines("""
    torch.cond(x.sum() > 0, lambda a, c: a + c, lambda a, c: a.sin(), (x, y))
    torch.cond(x.shape[0] > 3, lambda a: (a * 2, a.sum()), lambda a: (-a, a.mean()), (x,))
    torch.while_loop(lambda k, a: k < count, lambda k, a: (k + 1, a * y), (T(0), x))
    torch.while_loop(lambda k, a: k < 0, lambda k, a: (k + 1, a * 2), (count, x))
    torch._higher_order_ops.scan(lambda c, r: (c * 0.5 + r, c * scalar), matrix[0] * 2, matrix)
    torch._higher_order_ops.scan(lambda c, r: (c + r, c * r), matrix[0] * 2, matrix, reverse=True)
    torch._higher_order_ops.map(lambda r, s: r.cumsum(0) * s, x, scalar)
""")

# No two runs agree on these, so each is a statement about its distribution.
random = lines("""
    (torch.rand(9999).mean() - 0.5).abs() < 0.03
    (torch.randn(9999).std() - 1).abs() < 0.05
    torch.rand_like(x).floor()
    torch.randn_like(d).abs() < 9
    torch.empty(999).uniform_(3, 4).floor()
    torch.empty(9999).normal_(5, 2).std().round()
    aten.normal_functional(torch.empty(9999), 5, 2).mean().round()
    torch.normal(i * 1.0, 0.01).round().long()
    torch.normal(3, 2, (9999,)).std().round()
    torch.randint(-2, 3, (999,)).unique()
    torch.randint(1, x.shape)
    torch.randint_like(i, 4, 5)
    torch.randperm(x.shape[2]).sort().values
    torch.bernoulli(mask.float())
    (torch.empty(9999).bernoulli_(0.3).mean() * 10).round()
    (torch.empty(9999).exponential_(0.5).mean()).round()
    torch.multinomial(T([[0, 1.0, 0, 3]]), 2).sort().values
    torch.multinomial(T([0, 1.0, 0, 3]), 99, True).unique()
    (F.dropout(torch.ones(999), 0.5, True)).unique()
""")
