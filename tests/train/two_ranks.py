"""Run by `test_ranks.py` under mpiexec. One process with joined batches runs the same `results`."""

import signal
import sys

import minitorch
from minitorch import distributed, nn, optim
from minitorch.nn.parallel import DistributedDataParallel
from minitorch.train import EverySeconds, EverySteps, Hook, Trainer
from minitorch.utils.data import DataLoader, RandomSampler
from tests.gpu import simulator
from tests.train.common import (
    Killed,
    at,
    bits,
    data,
    die,
    fit,
    generator,
    halving,
    loader,
    trainer,
    weights,
)


def results(rank, batch_size, devices):
    """In fours, 19 samples leave rank 0 a short batch and rank 1 none; 22, rank 1 a short one."""
    model = trainer(rank).model.double()
    lbfgs = optim.LBFGS(model.parameters(), max_iter=3, line_search_fn="strong_wolfe")
    batches = [(x.double(), y) for x, y in loader(19, batch_size)]
    Trainer(model, nn.CrossEntropyLoss(), lbfgs).fit(batches, epochs=1)
    found = {"LBFGS": [weights(model)]}
    for device in devices:
        for n, accumulate in [(19, 1), (22, 2)]:
            loss_fn = nn.CrossEntropyLoss(minitorch.tensor([1.0, 3, 0.5]), ignore_index=1)
            options = {"accumulate": accumulate, "clip_norm": 1, "device": device}
            fitted = trainer(rank, False, halving, loss_fn=loss_fn, **options)  # seeded apart
            history = fitted.fit(loader(n, batch_size, shuffle=True), loader(9, batch_size), 2)
            scores = [history[name] for name in history.columns if name != "seconds"]
            found[f"{n} {device}"] = [
                weights(fitted.model),
                minitorch.tensor(scores),
                fitted.predict(loader(n, batch_size)),
            ]
    own = trainer(rank)
    model = DistributedDataParallel(own.model) if distributed.is_initialized() else own.model
    sampler = RandomSampler(range(22), generator=generator(rank))
    wrapped = Trainer(model, own.loss_fn, own.optimizer)
    wrapped.fit(DataLoader(data(), batch_size, sampler=sampler), steps=4, prefetch=2)
    return found | {"wrapped": [weights(own.model)]}


def accidents(rank, folder):
    found, quiet, path = {}, {"progress": False}, f"{folder}/terminated.safetensors"
    try:
        fit(path, 0, at(8, lambda: rank == 1 and signal.raise_signal(signal.SIGTERM)), **quiet)
    except SystemExit as ending:
        found["terminated"] = [ending.code, minitorch.load(path)["extra"]["trainer"]["step"]]
    found["resumed after SIGTERM"] = str(fit(path, 1, **quiet))

    try:
        trainer().fit(loader(), epochs=1, checkpoint=f"{path}/run", **quiet)
    except OSError as error:
        found["bad path"] = error.filename

    path = f"{folder}/failed.safetensors"
    try:
        trainer().fit(
            loader(), [(minitorch.ones(1, 5), data(1).tensors[1])] * 2, 1, checkpoint=path, **quiet
        )
    except RuntimeError:
        found["saved epochs"] = minitorch.load(path)["epoch"]

    lazy = nn.LazyLinear(3)
    optimizer = minitorch.optim.SGD(lazy.parameters())
    Trainer(lazy, nn.CrossEntropyLoss(), optimizer).fit(
        loader(), steps=1, callbacks=[Hook(lambda run: found.update(lazy=str(bits(lazy))))], **quiet
    )
    return found


def main(folder, gpu):
    if gpu == "simulated":
        simulator.install()
    distributed.init_process_group()
    rank, path = distributed.get_rank(), f"{folder}/last.safetensors"
    found = {"results": results(rank, 4, ["cpu", "cuda"])}

    for step in (2, 8):
        try:
            fit(path, 0, at(step, die), checkpoint_when=EverySteps(1), progress=False)
        except Killed:
            continue
    found["resumed"], found["unbroken"] = (fit(p, 0, progress=False) for p in (path, None))

    noisy, fired = trainer(0, True), []
    stop = Hook(lambda run: rank == 1 and run.step == 2 and run.stop())
    clock = Hook(lambda run: fired.append(run.step), when=EverySeconds(99 if rank else 1e-9))
    noisy.fit(list(loader()), epochs=5, callbacks=[stop, clock], progress=False)
    found |= {"fired": fired, "bits": str(bits(noisy.model)), "draw": minitorch.rand(1).item()}

    x, y = data(4).tensors
    try:
        noisy.train_step((x / (1 - rank), y))
    except FloatingPointError as error:
        found["error"] = str(error)
    found |= accidents(rank, folder)
    found["resumed"], found["unbroken"] = str(found["resumed"]), str(found["unbroken"])
    minitorch.save(found, f"{folder}/{rank}.safetensors")
    distributed.barrier()
    trainer().fit(loader(), epochs=1, callbacks=[at(2, lambda: 1 / (1 - rank))], progress=False)
    print("carried on")


if __name__ == "__main__":
    main(*sys.argv[1:])
