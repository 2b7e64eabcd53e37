"""Training under autocast on the GPU."""

import pytest

import minitorch
from minitorch import nn, optim
from minitorch.train import Trainer

halves = pytest.mark.parametrize("precision", ["float16", "bfloat16"])


def losses(device, precision):
    minitorch.manual_seed(0)
    layers = [nn.Conv2d(1, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten()]
    model = nn.Sequential(*layers, nn.Linear(16, 8), nn.LayerNorm(8), nn.GELU(), nn.Linear(8, 3))
    batch = minitorch.randn(12, 1, 6, 6), minitorch.arange(12) % 3
    optimizer = optim.SGD(model.parameters(), lr=0.1)
    trainer = Trainer(model, nn.CrossEntropyLoss(), optimizer, device=device, precision=precision)
    return [trainer.train_step(batch)["loss"] for _ in range(20)]


@halves
def test_training_follows_the_cpu(precision):
    on_gpu = losses("cuda", precision)
    assert on_gpu == pytest.approx(losses("cpu", precision), abs=0.02)
    assert on_gpu[-1] < on_gpu[0] - 0.1


@pytest.mark.gpu("simulated", "emulated")
@halves
def test_a_linear_layer_multiplies_in_16_bits(precision, gpu_stats):
    layer, x = nn.Linear(16, 4).cuda(), minitorch.randn(2, 8, 16, device="cuda").requires_grad_()
    gpu_stats.clear()
    with minitorch.autocast("cuda", dtype=getattr(minitorch, precision)):
        loss = layer(x).sum()
    loss.backward()
    assert gpu_stats[f"{precision} product"] >= 3  # the output, and the gradient of each factor
    assert layer.bias.grad.tolist() == [16] * 4


LAYERS = {
    "Conv1d": lambda: nn.Conv1d(4, 4, 3),
    "ConvTranspose1d": lambda: nn.ConvTranspose1d(4, 4, 3),
    "TransformerEncoderLayer": lambda: nn.TransformerEncoderLayer(8, 2, 16),
    "RNN": lambda: nn.RNN(8, 4, 2),
    "GRU": lambda: nn.GRU(8, 4, 2),
    "LSTM": lambda: nn.LSTM(8, 4, 2),
    "GRUCell": lambda: nn.Sequential(nn.Flatten(), nn.GRUCell(32, 4)),
}


@pytest.mark.gpu("simulated", "emulated")
@halves
@pytest.mark.parametrize("name", LAYERS)
def test_every_product_of_a_layer_is_in_16_bits(name, precision, gpu_stats):
    layer, x = LAYERS[name]().cuda(), minitorch.randn(3, 4, 8, device="cuda").requires_grad_()
    gpu_stats.clear()
    with minitorch.autocast("cuda", dtype=getattr(minitorch, precision)):
        out = layer(x)
    (out[0] if isinstance(out, tuple) else out).sum().backward()
    assert [kind for kind in gpu_stats if kind.endswith("product")] == [f"{precision} product"]
    assert all(p.grad.dtype is minitorch.float32 for p in layer.parameters())
