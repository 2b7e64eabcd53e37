"""The models beside those of the real torchvision, whose own weights are never downloaded."""

import socket

import numpy as np
import pytest
import skimage.data
import torch
import torchvision.models as theirs
from PIL import Image

import minitorch
from minitorch import hub
from minitorch.io import load_into
from minitorch.vision import models as ours
from tests.support.downloads import publish, serve

TIMM = {
    "resnet18": "491b427b45c94c7fb0e78b5474cc919aff584bbf",
    "resnet50": "767268603ca0cb0bfe326fa87277f19c419566ef",
}
PHOTO = Image.fromarray(skimage.data.chelsea())


def assert_near(a, b, within=1e-4):
    np.testing.assert_allclose(a.detach().numpy(), b.detach().numpy(), rtol=0, atol=within)


def enliven(model, x):
    """Make every weight count. A new model has zeros and ones that would hide a misplaced layer,
    and statistics under which its activations die away or explode.
    """
    with torch.no_grad():
        for name, p in model.named_parameters():
            if p.std() < 1e-5:
                p += (0.1 if p.ndim == 1 else 0.04) * torch.randn_like(p)
            elif name.startswith("classifier") and p.ndim == 2:
                torch.nn.init.normal_(p, std=p.shape[1] ** -0.5)
            if name.endswith("bn3.weight"):  # as after training; or 50 blocks amplify the rounding
                p *= 0.2
        model.eval()
        for layer in model.modules():
            if isinstance(layer, torch.nn.BatchNorm2d):
                layer.train().momentum = 1.0
            elif isinstance(model, theirs.AlexNet) and isinstance(layer, torch.nn.Conv2d):
                torch.nn.init.kaiming_normal_(layer.weight)
        model(x)
    return model.eval()


def copy(source, target):
    target.load_state_dict({k: minitorch.tensor(v.numpy()) for k, v in source.state_dict().items()})


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize("name", ours.list_models())
def test_a_model_has_the_same_parts_initial_weights_and_logits(name):
    a, b = ours.get_model(name), theirs.get_model(name)
    assert [key for key, _ in a.named_modules()] == [key for key, _ in b.named_modules()]
    assert list(a.state_dict()) == list(b.state_dict())
    assert (
        sum(p.numel() for p in a.parameters())
        == ours.get_model_weights(name).DEFAULT.meta["num_params"]
    )
    for (key, p), q in zip(a.named_parameters(), b.parameters(), strict=True):
        p, q = (each.detach().numpy().ravel()[:100_000] for each in (p, q))
        error = 6 * float(q.std()) / len(q) ** 0.5  # over four standard errors of a difference
        assert (p.mean(), p.std()) == pytest.approx((q.mean(), q.std()), abs=error), key
    for (key, m), n in zip(a.named_modules(), b.modules(), strict=True):
        for setting in ("p", "eps", "momentum", "use_res_connect"):
            assert getattr(m, setting, None) == pytest.approx(getattr(n, setting, None)), key

    x = torch.randn(2, 3, 224, 224)
    copy(enliven(b, x), a.eval())
    with torch.no_grad(), minitorch.no_grad():
        logits, expected = a(minitorch.tensor(x.numpy())), b(x)
    assert (expected[0] - expected[1]).abs().max() > 0.01, "the logits ignore the image"
    print(f"{name}: largest difference {np.abs(logits.numpy() - expected.numpy()).max():.1e}")
    assert_near(logits, expected)


def group_norm(library):
    return lambda channels: library.nn.GroupNorm(4, channels)


VARIANTS = {
    "basic": lambda m, _: m.ResNet(m.resnet.BasicBlock, [1, 2, 1, 1], 7),
    "bottleneck": lambda m, t: m.ResNet(
        m.resnet.Bottleneck, [2, 1, 1, 1], 7, norm_layer=group_norm(t)
    ),
    "narrow": lambda m, _: m.mobilenet_v2(num_classes=7, width_mult=0.35, dropout=0),
    "wide": lambda m, t: m.MobileNetV2(
        7, 1.3, [[1, 10, 1, 1], [3, 20, 2, 2]], 4, norm_layer=group_norm(t), dropout=0
    ),
    "efficient": lambda m, _: m.efficientnet_b0(num_classes=7, dropout=0, stochastic_depth_prob=0),
    "vit": lambda m, _: m.VisionTransformer(64, 16, 2, 4, 32, 48, num_classes=7),
}  # fmt: skip


@pytest.mark.parametrize("name", VARIANTS)
def test_options_give_the_same_model_and_gradients_in_training(name):
    a, b = VARIANTS[name](ours, minitorch).double(), VARIANTS[name](theirs, torch).double()
    x = torch.randn(3, 3, 64, 64, dtype=torch.float64)
    copy(enliven(b, x).train(), a)
    a(minitorch.tensor(x.numpy())).logsumexp(1).sum().backward()
    b(x).logsumexp(1).sum().backward()
    for p, q in zip(a.parameters(), b.parameters(), strict=True):
        assert_near(p.grad, q.grad, 1e-8)


@pytest.mark.parametrize("name", ["resnet18", "resnet50"])
def test_zero_init_residual_zeroes_the_same_weights(name):
    a, b = (
        [
            key
            for key, p in m.get_model(name, zero_init_residual=True).named_parameters()
            if not p.any()
        ]
        for m in (ours, theirs)
    )
    assert a == b


@pytest.mark.parametrize("name", TIMM)
def test_trained_weights_give_the_same_logits_and_find_the_cat(name):
    path = hub.download(f"timm/{name}.a1_in1k", "model.safetensors", revision=TIMM[name])
    a, b = ours.get_model(name).eval(), theirs.get_model(name).eval()
    load_into(a, path, strict=True)
    b.load_state_dict({k: torch.tensor(v.numpy()) for k, v in minitorch.load(path).items()})
    weights = ours.get_model_weights(name).DEFAULT
    logits = a(weights.transforms()(PHOTO)[None])
    assert_near(logits, b(theirs.get_model_weights(name).DEFAULT.transforms()(PHOTO)[None]))
    assert weights.meta["categories"][logits.argmax()] in ("Egyptian cat", "tabby", "tiger cat")


@pytest.mark.parametrize("name", ours.list_models())
def test_the_catalog_has_the_same_files_and_preparation(name):
    a, b = ours.get_model_weights(name), theirs.get_model_weights(name)
    assert (a.__name__, a.DEFAULT.name) == (b.__name__, b.DEFAULT.name)
    assert [w.name for w in a] == [w.name for w in b if w.name.startswith("IMAGENET1K_V")]
    pixels = np.array(PHOTO).transpose(2, 0, 1) / np.float32(255)
    for weights in a:
        real = b[weights.name]
        assert (weights.url, weights.meta) == (real.url, {k: real.meta[k] for k in weights.meta})
        assert_near(weights.transforms()(PHOTO), real.transforms()(PHOTO), 1e-6)
        assert_near(
            weights.transforms()(minitorch.tensor(pixels)), real.transforms()(torch.tensor(pixels))
        )


@pytest.mark.parametrize(("name", "is_zip"), [("resnet18", False), ("vit_b_32", True)])
def test_a_file_that_pytorch_wrote_is_downloaded_to_where_torchvision_finds_it(
    name, is_zip, tmp_path, monkeypatch
):
    """The files have the old keys that some published ones have, and one has the old format."""
    x = torch.randn(2, 3, 224, 224)
    state = {
        key.replace("mlp.0", "mlp.linear_1").replace("mlp.3", "mlp.linear_2"): value
        for key, value in enliven(theirs.get_model(name), x).state_dict().items()
        if not key.endswith("num_batches_tracked")
    }
    torch.save(state, tmp_path / "file", _use_new_zipfile_serialization=is_zip)
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    look_up = socket.getaddrinfo

    def only_loopback(host, *args, **options):
        assert host == "127.0.0.1"
        return look_up(host, *args, **options)

    monkeypatch.setattr(socket, "getaddrinfo", only_loopback)
    with serve({}, monkeypatch) as server:
        url = publish(server, (tmp_path / "file").read_bytes())
        for library in (ours, theirs):
            monkeypatch.setattr(library.get_model_weights(name).DEFAULT.value, "url", url)
        a, b = (m.get_model(name, weights="DEFAULT").eval() for m in (ours, theirs))
        assert len(server.asked) == 1
    assert_near(a(minitorch.tensor(x.numpy())), b(x))
