"""Whole training steps on the GPU: the results, and how often they wait for it."""

import pytest

import minitorch
from benchmarks.workloads import WORKLOADS
from minitorch import nn, optim
from minitorch.cli import main
from minitorch.nn import functional as F


def step(optimizer, loss):
    optimizer.zero_grad()
    value = loss()
    value.backward()
    optimizer.step()
    return value


@pytest.mark.parametrize("name", WORKLOADS)
def test_workloads_learn_as_on_the_cpu(name, last_gpu):
    losses = {}
    for place in ("cpu", last_gpu):
        minitorch.set_default_device(place)
        _, optimizer, loss = WORKLOADS[name](minitorch)
        losses[place] = [step(optimizer, loss).item() for _ in range(2)]
    assert losses[last_gpu] == pytest.approx(losses["cpu"], rel=1e-4)


@pytest.mark.gpu("emulated", "real")  # tests/cli runs the whole demo on the simulator
def test_an_epoch_of_the_demo_learns_to_read_digits(capsys):
    assert main(["demo", "--epochs", "1", "--device", "cuda"]) == 0
    last_line = capsys.readouterr().out.splitlines()[-1]
    assert float(last_line.removeprefix("test accuracy: ").rstrip("%")) > 80


# One range check for each tensor of indices: the labels, and the ids of each embedding.
INDEX_TENSORS = {"tiny": 1, "mlp": 1, "cnn": 1, "resnet": 1, "lstm": 2, "gpt": 3}
MOST_LAUNCHES = {"tiny": 50, "mlp": 50, "cnn": 85, "resnet": 320, "lstm": 330, "gpt": 450}


@pytest.mark.gpu("simulated", "emulated")
@pytest.mark.parametrize("name", WORKLOADS)
def test_a_step_takes_few_launches_and_copies_only_its_range_checks(name, last_gpu, gpu_stats):
    minitorch.set_default_device(last_gpu)
    model, optimizer, loss = WORKLOADS[name](minitorch)
    for _ in range(2):  # the first step also fills the optimizer's state with zeros
        gpu_stats.clear()
        step(optimizer, loss)
        assert gpu_stats["d2h"] == INDEX_TENSORS[name]
    assert gpu_stats["launch"] <= MOST_LAUNCHES[name]
    assert {str(p.grad.device) for p in model.parameters()} == {last_gpu}


class Everything(nn.Module):
    def __init__(self):
        super().__init__()
        self.images = nn.Sequential(
            nn.ConvTranspose2d(2, 4, 3, 2), nn.GroupNorm(2, 4), nn.PReLU(), nn.Dropout2d(),
            nn.Upsample(scale_factor=2, mode="bilinear"), nn.BatchNorm2d(4, momentum=None),
            nn.InstanceNorm2d(4, track_running_stats=True), nn.AdaptiveAvgPool2d(3), nn.Flatten(2),
            nn.Conv1d(4, 4, 2, padding_mode="reflect", padding=1), nn.RMSNorm(10), nn.SiLU(),
        )  # fmt: skip
        self.gru = nn.GRU(10, 4, 2, dropout=0.5, bidirectional=True)
        self.transformer = nn.Transformer(8, 2, 1, 1, 16)

    def forward(self, x):
        packed = nn.utils.rnn.pack_padded_sequence(self.images(x), [2, 3, 1, 3], False, False)
        x, _ = nn.utils.rnn.pad_packed_sequence(self.gru(packed)[0])
        return self.transformer(x, x, tgt_is_causal=True)


@pytest.mark.gpu("simulated", "emulated")
@pytest.mark.parametrize("dtype", [minitorch.float32, minitorch.float16])
@pytest.mark.parametrize("kind", ["SGD", "Adam", "AdamW", "RMSprop", "Adagrad", "Adadelta"])
def test_layers_losses_clipping_and_optimizers_never_wait(kind, dtype, last_gpu, gpu_stats):
    model = Everything().to(last_gpu, dtype)
    optimizer = getattr(optim, kind)(model.parameters(), lr=0.01, weight_decay=0.1)
    x = minitorch.randn(3, 2, 2, 2, device=last_gpu, dtype=dtype)
    gpu_stats.clear()
    out = model(x)
    target = minitorch.rand_like(out)
    loss = F.binary_cross_entropy(out.sigmoid(), target) + F.huber_loss(out, target)
    (loss + F.binary_cross_entropy_with_logits(out, target > 0.5)).backward()
    nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    optimizer.step()
    assert gpu_stats["d2h"] == 0
    assert {(str(p.grad.device), p.grad.dtype) for p in model.parameters()} == {(last_gpu, dtype)}


@pytest.mark.gpu("simulated", "emulated")
def test_a_larger_batch_takes_no_more_launches(gpu_stats):
    model = nn.Sequential(nn.Conv2d(8, 8, 3), nn.BatchNorm2d(8), nn.GELU(), nn.MaxPool2d(2)).cuda()
    launches = []
    for batch in (8, 8, 64):  # each is large enough for reductions in two stages
        x = minitorch.randn(batch, 8, 34, 34, device="cuda", requires_grad=True)
        model.zero_grad()
        gpu_stats.clear()
        model(x).sum().backward()
        launches.append(gpu_stats["launch"])
    assert launches[2] <= launches[1]
