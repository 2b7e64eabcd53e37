"""Calls of the less common operations and layers, to be evaluated with any library as `t`."""

import numpy as np

_rng = np.random.default_rng(0)
X, Y, IMAGES = _rng.normal(size=(3, 4)), _rng.normal(size=(5, 4)), _rng.normal(size=(2, 8, 3, 4))
INDEX = np.array([[3, 0, 0]])

# Each call, and NumPy's way to the same result
CASES = {
    "x.clamp_min(0.1)": np.maximum(X, 0.1),
    "t.clamp_max(x, y[0])": np.minimum(X, Y[0]),
    "x.T.ravel()": X.T.ravel(),
    "t.argwhere(x > 0)": np.argwhere(X > 0),
    "t.count_nonzero(x.relu())": np.sum(X > 0),
    "x.relu().count_nonzero(dim=1)": np.sum(X > 0, 1),
    "t.isin(index, t.tensor([0, 7]))": np.isin(INDEX, [0, 7]),
    "t.isin(index, index[0, :0], invert=True)": np.ones((1, 3), bool),
    "t.hstack([x.T, y.T])": np.hstack([X.T, Y.T]),
    "t.hstack((x[0, 0], y[1]))": np.hstack([X[0, 0], Y[1]]),
    "t.vstack([x[0], y])": np.vstack([X[0], Y]),
    "x.diff()": np.diff(X),
    "t.diff(y, n=2, dim=0)": np.diff(Y, 2, 0),
    "t.diff(x, n=5)": np.diff(X, 5),
    "t.diag_embed(x)": np.stack([np.diag(row) for row in X]),
    "t.diag_embed(index[0])": np.diag(INDEX[0]),
    "t.take_along_dim(x, index, dim=1)": X[:, INDEX[0]],
    "y.take_along_dim(index.T, 0)": Y[INDEX[0]],
    "t.take_along_dim(x, index)": X.ravel()[INDEX[0]],
    "x.index_fill(1, index[0], -2)": np.where([1, 0, 0, 1], -2, X),
    "x.clone().index_fill_(0, t.tensor([2]), y[0, 0])": np.where([[0], [0], [1]], Y[0, 0], X),
    "t.addmm(y[:, 0], x, y.T, beta=2, alpha=3)": 2 * Y[:, 0] + 3 * X @ Y.T,
    "t.addmm(t.full((5,), t.nan).double(), x, y.T, beta=0)": X @ Y.T,
    "t.baddbmm(x[:, :1], images[0], images[1].mT)": X[:, :1] + IMAGES[0] @ IMAGES[1].mT,
    "t.cdist(x, y)": np.linalg.norm(X[:, None] - Y, axis=-1),
    "t.cdist(x, x)": np.linalg.norm(X[:, None] - X, axis=-1),
    "t.cdist(images[0], y, p=1)": np.abs(IMAGES[0][:, :, None] - Y).sum(-1),
    "t.logspace(-1, 2, 4, dtype=t.float64)": np.logspace(-1, 2, 4),
    "t.logspace(0, 3, 4, base=2)": np.float32([1, 2, 4, 8]),
    "t.histogram(images.detach(), 7).hist": np.histogram(IMAGES, 7)[0] * 1.0,
    "t.histogram(x.detach()).bin_edges": np.histogram(X, 100)[1],
    "t.histogram(t.ones(3), 3)[0]": np.float32([0, 3, 0]),
    "t.histogram(t.arange(5.0), 4)[0]": np.float32([1, 1, 1, 2]),
    "y.detach().histogram(4, range=(0, 1), density=True)[0]": np.histogram(Y, 4, (0, 1), True)[0],
    "x.new_empty(2, 3).fill_(1)": np.ones((2, 3)),
    "t.nn.ZeroPad2d((1, 0, 2, 3))(images)": np.pad(IMAGES, [(0, 0), (0, 0), (2, 3), (1, 0)]),
    "t.nn.ReflectionPad2d(2)(images)": np.pad(IMAGES, [(0, 0)] * 2 + [(2, 2)] * 2, "reflect"),
    "t.nn.PixelShuffle(2)(images)[..., 1::2, ::2]": IMAGES[:, 2::4],
    "t.nn.PixelShuffle(2)(images[0])[:, ::2, 1::2]": IMAGES[0, 1::4],
    "t.nn.CosineSimilarity(dim=0)(x[0], y[0])": X[0] @ Y[0] / np.sqrt(X[0] @ X[0] * (Y[0] @ Y[0])),
}

# Each lazy layer, and the shape of an input
LAZY = {
    "LazyLinear(5)": (2, 3, 4),
    "LazyLinear(out_features=5, bias=False)": (4,),
    "LazyConv1d(4, 3, 1, 0, 1, 2)": (2, 6, 5),
    "LazyConv2d(4, kernel_size=3, padding=1, groups=2)": (6, 5, 5),
    "LazyBatchNorm1d(momentum=0.5)": (4, 3),
    "LazyBatchNorm2d(affine=False)": (2, 3, 4, 4),
}


def evaluate(call, t):
    """The result, and then its gradients for the inputs if it has any."""
    x, y, images = inputs = [t.tensor(array, requires_grad=True) for array in (X, Y, IMAGES)]
    out = eval(call, {"t": t, "x": x, "y": y, "images": images, "index": t.tensor(INDEX)})
    if out.requires_grad:
        out.backward(t.arange(out.numel()).double().cos().reshape(out.shape))
    return [out.detach().numpy(), *(each.grad.numpy() for each in inputs if each.grad is not None)]
