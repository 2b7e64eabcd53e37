"""Tensor's methods: a table of contents for the operations.

A function in a class body is a method, so `exp = exponential.exp` makes `x.exp()` call `exp(x)`.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec

from minitorch.autograd.aliasing import in_place
from minitorch.autograd.node import is_tensor
from minitorch.backend import dtypes, host
from minitorch.ops import (
    arithmetic,
    casting,
    comparison,
    conveniences,
    creation,
    exponential,
    exporting,
    extras,
    indexing,
    linalg,
    piecewise,
    printing,
    products,
    random,
    rearranging,
    reductions,
    shapes,
    softmax,
    sorting,
    trigonometry,
)
from minitorch.ops.checks import public

if TYPE_CHECKING:
    from minitorch._tensor import Tensor

    Operator = Callable[[Tensor, Any], Tensor]

P = ParamSpec("P")


def _in_place(
    function: Callable[Concatenate[Tensor, P], Tensor],
) -> Callable[Concatenate[Tensor, P], Tensor]:
    return public(in_place(function))


def _operator(function: Operator) -> Operator:
    """An operator leaves what it does not know to the other operand, so `x == None` is False."""

    def method(x: Tensor, other: Any) -> Any:
        if is_tensor(other) or isinstance(other, dtypes.Number):
            return function(x, other)
        if host.is_array(other):
            return function(x, creation.as_tensor(other, device="cpu"))
        return NotImplemented

    return method


def _operators(function: Callable[[Any, Any], Tensor]) -> tuple[Operator, Operator, Operator]:
    return (
        _operator(function),
        _operator(lambda x, y: function(y, x)),
        _operator(_in_place(function)),
    )


class Methods:
    __slots__ = ("__dict__", "__weakref__")

    add = arithmetic.add
    addcdiv = arithmetic.addcdiv
    addcmul = arithmetic.addcmul
    atan2 = arithmetic.atan2
    div = arithmetic.div
    floor_divide = arithmetic.floor_divide
    lerp = arithmetic.lerp
    mul = arithmetic.mul
    neg = arithmetic.neg
    pow = arithmetic.pow
    reciprocal = arithmetic.reciprocal
    remainder = arithmetic.remainder
    rsqrt = arithmetic.rsqrt
    sqrt = arithmetic.sqrt
    square = arithmetic.square
    sub = arithmetic.sub

    cosh = exponential.cosh
    erf = exponential.erf
    exp = exponential.exp
    expm1 = exponential.expm1
    log = exponential.log
    log10 = exponential.log10
    log1p = exponential.log1p
    log2 = exponential.log2
    sigmoid = exponential.sigmoid
    sinh = exponential.sinh
    tanh = exponential.tanh

    acos = trigonometry.acos
    asin = trigonometry.asin
    atan = trigonometry.atan
    cos = trigonometry.cos
    sin = trigonometry.sin
    tan = trigonometry.tan

    abs = piecewise.abs
    ceil = piecewise.ceil
    clamp = piecewise.clamp
    clip = piecewise.clip
    floor = piecewise.floor
    masked_fill = piecewise.masked_fill
    maximum = piecewise.maximum
    minimum = piecewise.minimum
    nan_to_num = piecewise.nan_to_num
    relu = piecewise.relu
    round = piecewise.round
    sign = piecewise.sign
    trunc = piecewise.trunc

    allclose = comparison.allclose
    bitwise_and = comparison.bitwise_and
    bitwise_left_shift = comparison.bitwise_left_shift
    bitwise_not = comparison.bitwise_not
    bitwise_or = comparison.bitwise_or
    bitwise_right_shift = comparison.bitwise_right_shift
    bitwise_xor = comparison.bitwise_xor
    eq = comparison.eq
    equal = comparison.equal
    ge = comparison.ge
    gt = comparison.gt
    isclose = comparison.isclose
    isfinite = comparison.isfinite
    isinf = comparison.isinf
    isnan = comparison.isnan
    le = comparison.le
    logical_and = comparison.logical_and
    logical_not = comparison.logical_not
    logical_or = comparison.logical_or
    logical_xor = comparison.logical_xor
    lt = comparison.lt
    ne = comparison.ne

    all = reductions.all
    amax = reductions.amax
    amin = reductions.amin
    any = reductions.any
    cumprod = reductions.cumprod
    cumsum = reductions.cumsum
    logsumexp = reductions.logsumexp
    mean = reductions.mean
    prod = reductions.prod
    std = reductions.std
    sum = reductions.sum
    sum_to_size = reductions.sum_to_size
    var = reductions.var

    log_softmax = softmax.log_softmax
    softmax = softmax.softmax

    argmax = sorting.argmax
    argmin = sorting.argmin
    argsort = sorting.argsort
    bincount = sorting.bincount
    max = sorting.max
    median = sorting.median
    min = sorting.min
    nonzero = sorting.nonzero
    sort = sorting.sort
    topk = sorting.topk
    unique = sorting.unique

    bmm = products.bmm
    dot = products.dot
    matmul = products.matmul
    mm = products.mm
    mv = products.mv
    outer = products.outer
    trace = products.trace

    norm = linalg.norm

    broadcast_to = shapes.broadcast_to
    contiguous = shapes.contiguous
    diagonal = shapes.diagonal
    expand = shapes.expand
    flatten = shapes.flatten
    is_contiguous = shapes.is_contiguous
    movedim = shapes.movedim
    numel = shapes.numel
    permute = shapes.permute
    reshape = shapes.reshape
    size = shapes.size
    squeeze = shapes.squeeze
    squeeze_ = shapes.squeeze_
    swapaxes = shapes.swapaxes
    t = shapes.t
    transpose = shapes.transpose
    unflatten = shapes.unflatten
    unfold = shapes.unfold
    unsqueeze = shapes.unsqueeze
    unsqueeze_ = shapes.unsqueeze_
    view = shapes.view

    chunk = rearranging.chunk
    diag = rearranging.diag
    flip = rearranging.flip
    repeat = rearranging.repeat
    repeat_interleave = rearranging.repeat_interleave
    roll = rearranging.roll
    split = rearranging.split
    tile = rearranging.tile
    tril = rearranging.tril
    triu = rearranging.triu
    unbind = rearranging.unbind

    gather = indexing.gather
    index_add = indexing.index_add
    index_add_ = indexing.index_add_
    index_select = indexing.index_select
    masked_select = indexing.masked_select
    narrow = indexing.narrow
    scatter = indexing.scatter
    scatter_ = indexing.scatter_
    scatter_add = indexing.scatter_add
    scatter_add_ = indexing.scatter_add_
    select = indexing.select

    copy_ = creation.copy_
    fill_ = creation.fill_
    new_empty = creation.new_empty
    new_full = creation.new_full
    new_ones = creation.new_ones
    new_tensor = creation.new_tensor
    new_zeros = creation.new_zeros
    zero_ = creation.zero_

    bernoulli = random.bernoulli
    bernoulli_ = random.bernoulli_
    exponential_ = random.exponential_
    multinomial = random.multinomial
    normal_ = random.normal_
    random_ = random.random_
    uniform_ = random.uniform_

    addmm = extras.addmm
    argwhere = extras.argwhere
    baddbmm = extras.baddbmm
    clamp_max = extras.clamp_max
    clamp_min = extras.clamp_min
    count_nonzero = extras.count_nonzero
    diag_embed = extras.diag_embed
    diff = extras.diff
    histogram = extras.histogram
    index_fill = extras.index_fill
    ravel = extras.ravel
    take_along_dim = extras.take_along_dim

    item = exporting.item
    numpy = exporting.numpy
    tolist = exporting.tolist

    clone = casting.clone
    to = casting.to

    # In place: each writes its result to the tensor, and returns that

    abs_ = _in_place(piecewise.abs)
    add_ = _in_place(arithmetic.add)
    addcdiv_ = _in_place(arithmetic.addcdiv)
    addcmul_ = _in_place(arithmetic.addcmul)
    ceil_ = _in_place(piecewise.ceil)
    clamp_ = _in_place(piecewise.clamp)
    clip_ = _in_place(piecewise.clip)
    div_ = _in_place(arithmetic.div)
    exp_ = _in_place(exponential.exp)
    floor_ = _in_place(piecewise.floor)
    floor_divide_ = _in_place(arithmetic.floor_divide)
    index_fill_ = _in_place(extras.index_fill)
    lerp_ = _in_place(arithmetic.lerp)
    log_ = _in_place(exponential.log)
    masked_fill_ = _in_place(piecewise.masked_fill)
    mul_ = _in_place(arithmetic.mul)
    nan_to_num_ = _in_place(piecewise.nan_to_num)
    neg_ = _in_place(arithmetic.neg)
    pow_ = _in_place(arithmetic.pow)
    reciprocal_ = _in_place(arithmetic.reciprocal)
    relu_ = _in_place(piecewise.relu)
    remainder_ = _in_place(arithmetic.remainder)
    round_ = _in_place(piecewise.round)
    sigmoid_ = _in_place(exponential.sigmoid)
    sqrt_ = _in_place(arithmetic.sqrt)
    sub_ = _in_place(arithmetic.sub)
    tanh_ = _in_place(exponential.tanh)
    tril_ = _in_place(rearranging.tril)
    triu_ = _in_place(rearranging.triu)

    # Python's operators: x + y, then y + x, then x += y

    __add__, __radd__, __iadd__ = _operators(arithmetic.add)
    __sub__, __rsub__, __isub__ = _operators(arithmetic.sub)
    __mul__, __rmul__, __imul__ = _operators(arithmetic.mul)
    __truediv__, __rtruediv__, __itruediv__ = _operators(arithmetic.div)
    __floordiv__, __rfloordiv__, __ifloordiv__ = _operators(arithmetic.floor_divide)
    __mod__, __rmod__, __imod__ = _operators(arithmetic.remainder)
    __pow__, __rpow__, __ipow__ = _operators(arithmetic.pow)
    __and__, __rand__, __iand__ = _operators(comparison.bitwise_and)
    __or__, __ror__, __ior__ = _operators(comparison.bitwise_or)
    __xor__, __rxor__, __ixor__ = _operators(comparison.bitwise_xor)
    __lshift__, __rlshift__, __ilshift__ = _operators(comparison.bitwise_left_shift)
    __rshift__, __rrshift__, __irshift__ = _operators(comparison.bitwise_right_shift)
    __matmul__, __rmatmul__, _ = _operators(products.matmul)
    __eq__ = _operator(comparison.eq)  # type: ignore[assignment]
    __ne__ = _operator(comparison.ne)  # type: ignore[assignment]
    __lt__ = _operator(comparison.lt)
    __le__ = _operator(comparison.le)
    __gt__ = _operator(comparison.gt)
    __ge__ = _operator(comparison.ge)
    __neg__ = arithmetic.neg
    __pos__ = conveniences.positive
    __abs__ = piecewise.abs
    __invert__ = comparison.bitwise_not
    __getitem__ = indexing._row_or_part
    _take = indexing.take
    __setitem__ = indexing._setitem

    # Other protocols of Python and NumPy

    __hash__ = object.__hash__  # by identity, though == compares elements
    __repr__ = printing.to_text
    __format__ = exporting.to_formatted
    __bool__ = exporting.to_bool
    __int__ = exporting.to_int
    __float__ = exporting.to_float
    __index__ = exporting.to_index
    __len__ = exporting.length
    __iter__ = exporting.iterate
    __reversed__ = conveniences.reverse
    __contains__ = conveniences.contains
    __array__ = exporting.to_array
    __array_wrap__ = conveniences.wrap_result
    __array_priority__ = 1000  # so that NumPy leaves `np.float64(2) * x` to x
    __dlpack__ = exporting.to_dlpack
    __dlpack_device__ = exporting.dlpack_device
    __cuda_array_interface__ = property(exporting.cuda_interface)

    # Shorthands

    @property
    def T(self: Any) -> Tensor:
        """A view with the dimensions in reverse order."""
        return shapes.permute(self, list(range(self.ndim))[::-1])

    @property
    def mT(self: Any) -> Tensor:
        """A view with the last two dimensions swapped."""
        return conveniences.matrix_transpose(self)

    is_cuda = property(conveniences.is_cuda)
    nelement = shapes.numel
    cpu = conveniences.cpu
    cuda = conveniences.cuda
    dim = conveniences.dim
    element_size = conveniences.element_size
    expand_as = conveniences.expand_as
    is_floating_point = conveniences.is_floating_point
    reshape_as = conveniences.reshape_as
    type_as = conveniences.type_as
    view_as = conveniences.view_as
    where = conveniences.where
    type = conveniences.type_
    bool = conveniences.converter(dtypes.bool_)
    byte = conveniences.converter(dtypes.uint8)
    short = conveniences.converter(dtypes.int16)
    int = conveniences.converter(dtypes.int32)
    long = conveniences.converter(dtypes.int64)
    half = conveniences.converter(dtypes.float16)
    float = conveniences.converter(dtypes.float32)
    double = conveniences.converter(dtypes.float64)
