"""Training steps of other kinds, which show whether the speed is general. See `workloads.py`."""

import numpy as np

from benchmarks.workloads import _adamw, _classifier, _floats, _labels, _sgd


def _on_images(torch, layers, width, shape=(32, 16, 32, 32)):
    nn = torch.nn
    model = nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(width, 10))
    x, y = _floats(torch, *shape), _labels(torch, 10, shape[0])
    return _classifier(torch, model, _sgd(torch), x, y)


def _convolutions(torch, first, second):
    return _on_images(torch, [first, torch.nn.ReLU(), second, torch.nn.ReLU()], second.out_channels)


def conv5x5(torch):
    nn = torch.nn
    return _convolutions(torch, nn.Conv2d(16, 16, 5), nn.Conv2d(16, 32, 5))


def strided(torch):
    nn = torch.nn
    return _convolutions(torch, nn.Conv2d(16, 64, 4, 2, 1), nn.Conv2d(64, 128, 4, 2, 1))


def depthwise(torch):
    nn = torch.nn
    return _convolutions(torch, nn.Conv2d(16, 64, 1), nn.Conv2d(64, 64, 3, padding=1, groups=64))


def conv1x1(torch):
    nn = torch.nn
    return _convolutions(torch, nn.Conv2d(16, 64, 1), nn.Conv2d(64, 64, 1))


def transposed(torch):
    nn = torch.nn
    layers = nn.ConvTranspose2d(128, 64, 4, 2, 1), nn.ReLU(), nn.ConvTranspose2d(64, 32, 4, 2, 1)
    return _on_images(torch, layers, 32, shape=(32, 128, 8, 8))


def pools(torch):
    nn = torch.nn
    return _on_images(torch, [nn.Conv2d(16, 64, 1), nn.MaxPool2d(3, 2, 1), nn.AvgPool2d(3, 1)], 64)


def groupnorm(torch):
    nn = torch.nn
    return _on_images(torch, [nn.Conv2d(16, 64, 1), nn.GroupNorm(8, 64), nn.SiLU()], 64)


def _custom(torch, forward, x, y, **parts):
    """A model of some named parts, whose forward pass is `forward(model, x)`."""
    model = type("Model", (torch.nn.Module,), {"forward": forward})()
    for name, part in parts.items():
        model.add_module(name, part)
    return _classifier(torch, model, _adamw(torch), x, y)


def gru(torch):
    def forward(model, x):
        return model.head(model.rnn(x)[0].mean(0))

    rnn, head = torch.nn.GRU(64, 128, 2, bidirectional=True), torch.nn.Linear(256, 10)
    x, y = _floats(torch, 40, 32, 64), _labels(torch, 10, 32)
    return _custom(torch, forward, x, y, rnn=rnn, head=head)


def embedding(torch):
    def forward(model, ids):
        return model.head(model.table(ids).mean(1))

    table, head = torch.nn.Embedding(50_000, 128), torch.nn.Linear(128, 10)
    ids, y = _labels(torch, 50_000, 64, 128, seed=1), _labels(torch, 10, 64)
    return _custom(torch, forward, ids, y, table=table, head=head)


def unrolled(torch):
    def forward(model, x):
        inputs, h = model.read(x), torch.zeros(32, 128)
        for t in range(inputs.shape[1]):
            h = torch.tanh(inputs[:, t] + model.step(h))
        return model.head(h)

    read, step, head = (torch.nn.Linear(*sizes) for sizes in [(32, 128), (128, 128), (128, 10)])
    x, y = _floats(torch, 32, 100, 32), _labels(torch, 10, 32)
    return _custom(torch, forward, x, y, read=read, step=step, head=head)


def spelled(torch):
    """Layer norm and attention, written out in primitives."""

    def forward(model, x):
        x = model.read(x)
        x = (x - x.mean(-1, keepdim=True)) / (x.var(-1, keepdim=True) + 1e-5).sqrt()
        q, k, v = (z.view(16, 64, 4, 32).transpose(1, 2) for z in model.qkv(x).split(128, -1))
        scores = (q @ k.transpose(-2, -1) / 32**0.5).masked_fill(later, float("-inf"))
        mixed = torch.softmax(scores, -1) @ v
        return model.head(mixed.transpose(1, 2).reshape(-1, 128))

    later = torch.ones(64, 64).triu(1) > 0
    read, qkv, head = (torch.nn.Linear(128, n) for n in (128, 384, 10))
    x, y = _floats(torch, 16, 64, 128), _labels(torch, 10, 16 * 64)
    return _custom(torch, forward, x, y, read=read, qkv=qkv, head=head)


def gcn(torch):
    def forward(model, x):
        for layer in (model.first, model.second):
            x = layer(x.relu())
            x = torch.zeros_like(x).index_add(0, targets, x[sources]) / 8
        return x

    sources, targets = torch.tensor(np.random.default_rng(4).integers(0, 5000, (2, 40_000)))
    first, second = torch.nn.Linear(128, 64), torch.nn.Linear(64, 10)
    x, y = _floats(torch, 5000, 128), _labels(torch, 10, 5000)
    return _custom(torch, forward, x, y, first=first, second=second)


def _epoch(torch, dataset):
    """Nearly all of the step is a shuffled pass over the data, whose sum is the model's input."""

    def forward(model, loader):
        return model.head(sum(x.sum(0) for x, _ in loader)[None] / 100)

    loader = torch.utils.data.DataLoader(dataset, batch_size=64, shuffle=True)
    return _custom(torch, forward, loader, _labels(torch, 10, 1), head=torch.nn.Linear(784, 10))


def loader(torch):
    x, y = _floats(torch, 4096, 784), _labels(torch, 10, 4096)
    return _epoch(torch, torch.utils.data.TensorDataset(x, y))


def samples(torch):
    """A data set of the user's own, which is read one sample at a time."""
    x, y = _floats(torch, 4096, 784), _labels(torch, 10, 4096)

    class Samples(torch.utils.data.Dataset):
        def __len__(self):
            return len(x)

        def __getitem__(self, i):
            return x[i], y[i]

    return _epoch(torch, Samples())


VARIETY = {
    f.__name__: f
    for f in (
        conv5x5, strided, depthwise, conv1x1, transposed, pools, groupnorm, gru, embedding,
        unrolled, spelled, gcn, loader, samples,
    )
}  # fmt: skip
