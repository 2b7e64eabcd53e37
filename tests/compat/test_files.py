"""`torch.save` and `torch.load` under `minitorch run`."""

from tests.support.processes import RUN, python

SCRIPT = """
import argparse, collections, enum, io, warnings, zipfile
from pathlib import Path
import numpy as np, minitorch, torch
from pytest import raises
from torch import nn

made = []

class Scaled(nn.Parameter):
    pass

class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(2, 2), nn.BatchNorm1d(2), nn.Linear(2, 2))
        self.body[2].weight = self.body[0].weight
        self.scale, self.lazy = Scaled(torch.ones(())), nn.LazyLinear(1)

    def forward(self, x):
        return self.lazy(self.scale * self.body(x))

    def __setstate__(self, state):
        made.append(self)
        vars(self).update(state)

# The name chooses the format in saving, and never in loading.
state = {"w": torch.ones(2), "best": np.float64(0.5), "curve": np.arange(3)}
torch.save(state, "a.pth")
torch.save(state, Path("a.safetensors"))
minitorch.save(state, "old.pt")
assert zipfile.is_zipfile("a.pth") and Path("a.safetensors").read_bytes()[8:9] == b"{"
for name in "a.pth", "a.safetensors", "old.pt":
    for options in {}, {"weights_only": True}, {"weights_only": False, "mmap": True}:
        loaded = torch.load(name, **options)
        assert [x.tolist() for x in loaded.values()] == [[1, 1], 0.5, [0, 1, 2]]

# Whole objects need an explicit weights_only=False, and minitorch.load never makes them.
Mode = enum.Enum("Mode", "fast")
others = [argparse.Namespace(a=1), collections.deque([1]), collections.defaultdict(list, a=[1])]
others += [Mode.fast, range(3), torch.float16, torch.device("cpu")]
model = Net()
optimizer = torch.optim.SGD(model.body.parameters(), lr=0.5)
for zipped, protocol in (True, 2), (False, 2), (True, 5):
    made.clear()
    torch.save(
        [model, optimizer, others], "whole.pt",
        pickle_protocol=protocol, _use_new_zipfile_serialization=zipped,
    )
    for load in (
        lambda: torch.load("whole.pt"),
        lambda: torch.load("whole.pt", weights_only=True),
        lambda: minitorch.load("whole.pt", weights_only=False),
    ):
        with raises(RuntimeError, match="whole.pt: .*__main__.Net.*weights_only=False"):
            load()
    assert not made
    twin, its_optimizer, loaded = torch.load("whole.pt", weights_only=False)
    assert made == [twin] and loaded == others and type(twin.scale) is Scaled
    assert twin.body[2].weight is twin.body[0].weight
    x = torch.randn(4, 2)
    assert torch.equal(twin.eval().body(x), model.eval().body(x))
    twin(x).sum().backward()
    its_optimizer.step()
    assert not torch.equal(twin.body[0].weight, model.body[0].weight)

noted = torch.ones(1)
noted.note = argparse.Namespace(a=1)
torch.save(noted, "noted.pt")
assert torch.load("noted.pt", weights_only=False).note.a == 1

# An object that cannot be pickled leaves the old file, and a missing class is named.
with raises(Exception, match="lambda"):
    torch.save(lambda: 0, "whole.pt")
del Net
with raises(AttributeError, match="(?s)Net.*while unpickling whole.pt"):
    torch.load("whole.pt", weights_only=False)
with raises(NotImplementedError, match="pickle_module"):
    torch.save(1, "x.pt", pickle_module=io)
with raises(TypeError, match="weights_only"):
    torch.load("a.pth", weights_only=0)

# map_location, for a file from a device that is absent.
torch.save(torch.ones(1), "x.pt", _use_new_zipfile_serialization=False)
contents = Path("x.pt").read_bytes().replace(b"cpu", b"mps")
warnings.simplefilter("error")
for place in "cpu", torch.device("cpu"), {"mps": "cpu"}, lambda storage, location: storage:
    assert torch.load(io.BytesIO(contents), map_location=place).item() == 1
for place in None, {"cuda:0": "cpu"}, lambda storage, location: None:
    with raises(UserWarning, match="from mps go to the CPU"):
        torch.load(io.BytesIO(contents), map_location=place)
"""


def test_a_script_saves_and_loads_as_under_pytorch(tmp_path):
    (tmp_path / "main.py").write_text(SCRIPT)
    code, _, errors = python(*RUN, "main.py", cwd=tmp_path)
    assert (code, errors) == (0, ""), errors
