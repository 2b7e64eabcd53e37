"""Small problems for the Trainer's tests."""

import functools
import random

import numpy as np

import minitorch
from minitorch import metrics, nn, optim
from minitorch.train import Trainer
from minitorch.utils.data import DataLoader, TensorDataset

near = functools.partial(minitorch.testing.assert_close, rtol=1e-5, atol=1e-6)


def data(n=22, seed=1):
    generator = minitorch.Generator().manual_seed(seed)
    x = minitorch.randn(n, 4, generator=generator)
    return TensorDataset(x, x[:, :3].argmax(1))


def loader(n=22, batch_size=4, **options):
    return DataLoader(data(n), batch_size, **options)


class Noisy:
    """A dataset whose augmentation draws on every stream that there is."""

    def __init__(self):
        self.clean, self.own = data(), minitorch.Generator().manual_seed(3)
        self.numpy = np.random.default_rng(4)

    def __len__(self):
        return len(self.clean)

    def __getitem__(self, i):
        x, y = self.clean[i]
        shift = random.random() + np.random.rand() + self.numpy.random()  # noqa: NPY002
        return x + 0.1 * (minitorch.randn(4) + minitorch.randn(4, generator=self.own) + shift), y


def seed_all(seed):
    minitorch.manual_seed(seed)
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002


def trainer(seed=0, noisy=False, scheduler=None, **options):
    """With `noisy`, the model has batch norm and dropout."""
    seed_all(seed)
    middle = [nn.BatchNorm1d(8), nn.Dropout(0.3)] if noisy else []
    model = nn.Sequential(nn.Linear(4, 8), *middle, nn.Tanh(), nn.Linear(8, 3))
    optimizer = optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
    options.setdefault("metrics", [metrics.Accuracy()])
    loss_fn = options.pop("loss_fn", nn.CrossEntropyLoss())
    return Trainer(model, loss_fn, optimizer, scheduler and scheduler(optimizer), **options)


def halving(optimizer):
    return optim.lr_scheduler.StepLR(optimizer, 1, 0.5)


def bits(model):
    return {name: x.numpy(force=True).tobytes() for name, x in model.state_dict().items()}


def weights(model):
    return nn.utils.parameters_to_vector(model.parameters()).detach().cpu().clone()


def timeless(history):
    return [{name: x for name, x in record.items() if name != "seconds"} for record in history]
