"""Small problems for the Trainer's tests."""

import functools
import random
import signal
from contextlib import contextmanager

import numpy as np

import minitorch
from minitorch import metrics, nn, optim
from minitorch.train import EMA, SWA, EarlyStopping, Hook, KeepBest, Trainer, Validation
from minitorch.utils.data import DataLoader, RandomSampler, TensorDataset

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


@contextmanager
def default_signals():
    """Python's own handlers, whatever pytest was started with. A Trainer must put them back."""
    defaults = {signal.SIGINT: signal.default_int_handler, signal.SIGTERM: signal.SIG_DFL}
    before = {number: signal.signal(number, handler) for number, handler in defaults.items()}
    try:
        yield
    finally:
        assert {number: signal.signal(number, old) for number, old in before.items()} == defaults


def halving(optimizer):
    return optim.lr_scheduler.StepLR(optimizer, 1, 0.5)


def bits(model):
    return {name: x.numpy(force=True).tobytes() for name, x in model.state_dict().items()}


def weights(model):
    return nn.utils.parameters_to_vector(model.parameters()).detach().cpu().clone()


def timeless(history):
    return [{name: x for name, x in record.items() if name != "seconds"} for record in history]


class Killed(BaseException):
    pass


def at(step, action):
    return Hook(lambda run: run.step == step and action())


def die():
    raise Killed


def generator(seed=7):
    return minitorch.Generator().manual_seed(seed)


class OneAtATime:
    """A sampler that draws on the global stream all through the epoch."""

    def __iter__(self):
        return (int(minitorch.randint(22, ())) for _ in range(22))


def stream(*given):
    return (batch for batch in DataLoader(Noisy(), 4, shuffle=True))


def lasting():
    own = generator()
    return lambda *given: loader(shuffle=True, generator=own)


class Wrapper:
    def __init__(self):
        self.loader = DataLoader(Noisy(), 4, shuffle=True, generator=generator())

    def __iter__(self):
        return iter(self.loader)


LOADERS = {
    "wrapped": Wrapper,
    "shuffled": lambda: DataLoader(Noisy(), 4, shuffle=True),
    "own generator": lambda: DataLoader(Noisy(), 4, shuffle=True, generator=generator()),
    "sampler's": lambda: loader(sampler=RandomSampler(range(22), generator=generator())),
    "custom sampler": lambda: DataLoader(Noisy(), 4, sampler=OneAtATime()),
    "workers": lambda: DataLoader(Noisy(), 4, shuffle=True, num_workers=2),
    "stream": lambda: stream,
    "lasting generator": lasting,
    "fresh generator": lambda: lambda epoch, *_: loader(shuffle=True, generator=generator(epoch)),
}


def fit(path, seed, *hooks, train="shuffled", device="cpu", accumulate=1, **options):
    """Three epochs of six batches, the last two with SWA. Gives all that there is to compare."""
    fitted = trainer(seed, True, halving, device=device, accumulate=accumulate)
    swa, keep, ema = SWA(1, 0.01, cycle_steps=2, peak_lr=0.05), KeepBest(), EMA(0.9, apply=False)
    count = Hook(lambda run: run.shared.update(n=run.shared.get("n", 0) + 1))
    validation = Validation(loader(9, shuffle=True, generator=generator()), smoothing=0.5)
    callbacks = [swa, keep, ema, count, validation, *hooks]
    history = fitted.fit(
        LOADERS[train](), epochs=3, callbacks=callbacks, checkpoint=path, **options
    )
    models = fitted.model, swa.warmup_model, ema.average
    best = {name: x.tolist() for name, x in keep.weights.items()}
    return [*map(bits, models), timeless(history), best, fitted.run.shared]


def line(path, steps, *more):
    """y = w · x from w = 0, toward 1. Each step halves what is left, so all is exact."""
    model = nn.Linear(1, 1, bias=False)
    nn.init.zeros_(model.weight)
    fitted = Trainer(model, nn.MSELoss(), optim.SGD(model.parameters(), 0.25))
    batches = [(minitorch.ones(1, 1), minitorch.ones(1, 1))] * 2
    hooks = [KeepBest(), EarlyStopping(), SWA(1, 0.25), EMA(0.5, apply=False), *more]
    history = fitted.fit(batches, batches, steps=steps, callbacks=hooks, checkpoint=path)
    return model.weight.item(), timeless(history), hooks[3].average.module.weight.item()
