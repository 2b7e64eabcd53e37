"""Mixed precision in the Trainer."""

import pytest

import minitorch
from minitorch import nn, optim
from minitorch.train import Trainer


def batches(size=1.0):
    minitorch.manual_seed(1)
    return [(minitorch.randn(8, 4), size * minitorch.randn(8, 1)) for _ in range(6)]


def parts(device="cpu"):
    minitorch.manual_seed(0)
    model = nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Linear(8, 1)).to(device)
    return model, nn.MSELoss(), optim.SGD(model.parameters(), lr=0.01, momentum=0.9)


def weights(model):
    return [p.tolist() for p in model.parameters()]


@pytest.mark.parametrize("precision", ["bfloat16", "float16"])
def test_fit_is_the_loop_of_the_manual(precision, device):
    dtype = getattr(minitorch, precision)
    model, loss_fn, optimizer = parts(device)
    scaler = minitorch.amp.GradScaler(device, enabled=precision == "float16")
    for x, y in batches(10):
        optimizer.zero_grad()
        with minitorch.autocast(minitorch.device(device).type, dtype=dtype):
            loss = loss_fn(model(x.to(device)), y.to(device))
        scaler.scale(loss).backward()
        scaler.unscale_(optimizer)
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        scaler.step(optimizer)
        scaler.update()
    assert precision == "bfloat16" or scaler.get_scale() < 65536  # some steps overflowed

    trainer = Trainer(*parts(device), clip_norm=1.0, precision=precision)
    trainer.fit(batches(10), epochs=1, progress=False)
    assert weights(trainer.model) == weights(model) != weights(parts(device)[0])
    assert trainer.predict(batches()).dtype is dtype


def test_the_scale_is_resumed(tmp_path):
    unbroken = Trainer(*parts(), precision="float16")
    unbroken.fit(batches(10), epochs=2, progress=False)
    for epochs in (1, 2):
        resumed = Trainer(*parts(), precision="float16")
        resumed.fit(batches(10), epochs=epochs, checkpoint=tmp_path / "run", progress=False)
    assert weights(resumed.model) == weights(unbroken.model)


def test_an_unknown_precision_is_refused():
    with pytest.raises(ValueError, match=r"precision must be .* not 'half'"):
        Trainer(*parts(), precision="half")
