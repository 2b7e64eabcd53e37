"""How far loading a 500 MB file into a model raises the peak of resident memory. Linux only.

Each way of loading runs in a new process, whose model is already in memory.
"""

import multiprocessing
import re
import tempfile
import time
from pathlib import Path

import ml_dtypes
import safetensors.numpy

import minitorch
from minitorch import nn
from minitorch.io import NameMapping, load_into, rewrite, save_model

COUNT, SIDE = 20, 2500  # float32 matrices of 25 MB


def build():
    return nn.ParameterList([nn.Parameter(minitorch.ones(SIDE, SIDE)) for _ in range(COUNT)])


WAYS = {
    "load_into": lambda model, folder: load_into(model, folder / "float32"),
    "load_into, transposing": lambda model, folder: load_into(
        model, folder / "float32", mapping=NameMapping([rewrite("{n}", "{n}", minitorch.t)])
    ),
    "load_into, from bfloat16": lambda model, folder: load_into(model, folder / "bfloat16"),
    "load_state_dict(load(...))": lambda model, folder: model.load_state_dict(
        minitorch.load(folder / "float32")
    ),
    "save_model": lambda model, folder: save_model(model, folder / "again"),
    "load_into, from PyTorch's": lambda model, folder: load_into(model, folder / "torch"),
    "load, from PyTorch's": lambda model, folder: minitorch.load(folder / "torch"),
    "save, as PyTorch's": lambda model, folder: minitorch.save(
        model.state_dict(), folder / "again", format="torch"
    ),
}


def megabytes(field):
    status = Path("/proc/self/status").read_text()
    return int(re.search(rf"{field}:\s*(\d+) kB", status)[1]) * 1024 / 1e6


def measure(way, folder):
    model = build()
    before, start = megabytes("VmRSS"), time.perf_counter()
    WAYS[way](model, folder)
    seconds, rise = time.perf_counter() - start, megabytes("VmHWM") - before
    largest = 4 * SIDE**2 / 1e6
    print(f"{way:28}{rise:6.0f} MB{rise / largest:6.1f} x the largest tensor{seconds:6.1f} s")


def write_files(folder):
    model = build()
    save_model(model, folder / "float32")
    minitorch.save(model.state_dict(), folder / "torch", format="torch")
    halves = {name: x.numpy().astype(ml_dtypes.bfloat16) for name, x in model.state_dict().items()}
    safetensors.numpy.save_file(halves, folder / "bfloat16")


def in_new_process(function, *args):
    process = multiprocessing.get_context("spawn").Process(target=function, args=args)
    process.start()
    process.join()
    if process.exitcode:
        raise SystemExit(process.exitcode)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        in_new_process(write_files, Path(name))
        for way in WAYS:
            in_new_process(measure, way, Path(name))
