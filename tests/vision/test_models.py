"""The models, and their weights from a local server. tests/torchvision checks the logits."""

import inspect
import io
import pickle

import pytest

import minitorch
from minitorch import nn
from minitorch.testing import assert_close
from minitorch.vision import models
from minitorch.vision.models import builders
from minitorch.vision.models.efficientnet import StochasticDepth
from minitorch.vision.models.resnet import BasicBlock, Bottleneck
from tests.support.downloads import publish, serve

OLD, NEW = models.MobileNet_V2_Weights
TINY = {"width_mult": 0.1, "inverted_residual_setting": [[2, 80, 2, 1]]}


def tiny_vit(**options):
    return models.VisionTransformer(8, 4, 2, num_heads=2, hidden_dim=6, mlp_dim=5, **options)


def as_file(state):
    minitorch.save(state, file := io.BytesIO())
    return file.getvalue()


@pytest.fixture(autouse=True)
def server(tmp_path, monkeypatch):
    """It stands in for every address in the catalog, so that no test here can reach a real one."""
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    with serve({}, monkeypatch) as server:
        for name in models.list_models():
            for weights in models.get_model_weights(name):
                monkeypatch.setattr(weights.value, "url", server.url + "absent-00000000.pth")
        yield server


@pytest.fixture
def published(server):
    """Two different states, as the older and the newer weights of a very small MobileNetV2."""
    states = {}
    for weights in (OLD, NEW):
        states[weights] = models.mobilenet_v2(**TINY).state_dict()
        weights.value.url = publish(server, as_file(states[weights]))
    return states


@pytest.mark.parametrize("name", ["resnet18", "mobilenet_v2", "efficientnet_b0"])
def test_a_model_has_the_published_size_and_every_weight_learns(name):
    model = models.get_model(name, **({"stochastic_depth_prob": 0} if "b0" in name else {}))
    size = sum(p.numel() for p in model.parameters())
    assert size == models.get_model_weights(name).DEFAULT.meta["num_params"]
    logits = model(minitorch.rand(3, 3, 8, 8))
    assert logits.shape == (3, 1000)
    logits[:, 0].sum().backward()
    assert all(p.grad is not None for p in model.parameters())


@pytest.mark.parametrize("block", [BasicBlock, Bottleneck])
def test_a_residual_block_adds_to_its_input(block, device):
    layer = block(4 * block.expansion, 4).to(device)
    x = minitorch.randn(2, 4 * block.expansion, 3, 3, device=device)
    assert not minitorch.equal(layer(x), x.relu())
    nn.init.zeros_((layer.bn2 if block is BasicBlock else layer.bn3).weight)
    assert_close(layer(x), x.relu())


def test_stochastic_depth_drops_whole_images_and_only_in_training(device):
    layer, x = StochasticDepth(0.25), minitorch.ones(400, 2, 2, 2, device=device)
    y = layer(x).flatten(1)
    assert minitorch.equal(y.amin(1), y.amax(1))
    assert y.max().item() == pytest.approx(4 / 3)
    assert 70 < (y[:, 0] == 0).sum() < 130
    assert layer.eval()(x) is x


def test_only_the_position_embedding_tells_a_vit_where_a_patch_is(device):
    model, x = tiny_vit().to(device), minitorch.rand(1, 3, 8, 8, device=device)
    nn.init.normal_(model.heads.head.weight)
    nn.init.normal_(model.encoder.pos_embedding)
    assert not minitorch.allclose(model(x), model(x.roll(4, -1)), atol=1e-2)
    nn.init.zeros_(model.encoder.pos_embedding)
    assert_close(model(x), model(x.roll(4, -1)), rtol=0, atol=1e-4)


def test_weights_are_downloaded_once_into_pytorchs_cache(published, server, tmp_path, capsys):
    for spelling in (NEW, "DEFAULT", "IMAGENET1K_V2", "MobileNet_V2_Weights.DEFAULT"):
        assert_close(models.mobilenet_v2(weights=spelling, **TINY).state_dict(), published[NEW])
    (name,) = server.asked
    assert [path.name for path in (tmp_path / "hub" / "checkpoints").iterdir()] == [name]
    assert name in capsys.readouterr().err  # the progress bar


def test_pretrained_means_the_first_weights(published, capsys):
    model = models.mobilenet_v2(pretrained=True, progress=False, **TINY)
    assert_close(model.state_dict(), published[OLD])
    assert not capsys.readouterr().err


@pytest.mark.parametrize(("xdg", "folder"), [("", ".cache/torch"), ("~/xdg", "xdg/torch")])
def test_the_cache_without_torch_home(xdg, folder, published, tmp_path, monkeypatch):
    monkeypatch.delenv("TORCH_HOME")
    for name, value in {"HOME": tmp_path, "USERPROFILE": tmp_path, "XDG_CACHE_HOME": xdg}.items():
        monkeypatch.setenv(name, str(value))
    NEW.get_state_dict()
    assert len(list((tmp_path / folder / "hub" / "checkpoints").iterdir())) == 1


@pytest.mark.parametrize(
    ("fault", "cause"), [("cut", "IncompleteRead"), ("changed", "SHA256"), ("missing", "404")]
)
def test_a_failed_download_leaves_nothing(fault, cause, published, server, tmp_path):
    server.fault = fault
    with pytest.raises(RuntimeError, match=f"cannot download .*{cause}.*\n.*put a copy.*\\.pth"):
        NEW.get_state_dict()
    assert not list((tmp_path / "hub" / "checkpoints").iterdir())


def test_a_cached_file_is_checked_too(published, tmp_path):
    NEW.get_state_dict()
    (path,) = (tmp_path / "hub" / "checkpoints").iterdir()
    path.write_bytes(as_file(published[OLD]))
    with pytest.raises(RuntimeError, match=f"{path.name}: its SHA256 .* delete it"):
        NEW.get_state_dict()
    assert_close(NEW.get_state_dict(check_hash=False), published[OLD])


def test_a_file_with_older_keys_loads(server):
    model = nn.Sequential(tiny_vit(), nn.BatchNorm1d(2))
    old = {
        key.replace("mlp.0", "mlp.linear_1").replace("mlp.3", "mlp.linear_2"): value
        for key, value in model.state_dict().items()
        if "num_batches_tracked" not in key
    }
    NEW.value.url = publish(server, as_file(old))
    assert_close(NEW.get_state_dict(), dict(model.state_dict()))


def test_weights_prepare_images_and_name_the_classes():
    weights = pickle.loads(pickle.dumps(models.ResNet50_Weights.DEFAULT))
    assert weights is models.get_model_weights(models.resnet50).IMAGENET1K_V2
    names = weights.meta["categories"]
    assert (len(names), names[0], names[285]) == (1000, "tench", "Egyptian cat")
    x = weights.transforms()(minitorch.full((3, 30, 40), 255).byte())
    assert x.shape == (3, 224, 224)
    assert x[:, 0, 0].tolist() == pytest.approx([2.2489, 2.4286, 2.64], abs=1e-3)


def test_every_model_is_public_and_shows_its_arguments():
    for name, (build, choices) in builders._MODELS.items():
        assert (getattr(models, name), getattr(models, choices.__name__)) == (build, choices)
        assert "weights" in inspect.signature(build).parameters


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: models.resnet18(weights="imagenet"), ValueError, "'DEFAULT', not 'imagenet'"),
        (lambda: models.resnet18(weights=NEW), TypeError, "ResNet18_Weights.DEFAULT, not Mobile"),
        (lambda: models.resnet18("DEFAULT"), TypeError, "write weights='DEFAULT'"),
        (lambda: models.resnet18(True, weights="DEFAULT"), TypeError, "not both"),
        (lambda: models.vgg16(weights="DEFAULT", num_classes=2), ValueError, "last layer"),
        (lambda: models.resnet50(groups=32), TypeError, "groups"),
        (lambda: models.get_model("resnet"), ValueError, "'resnet18'.* not 'resnet'"),
        (lambda: models.ResNet(BasicBlock, [2, 2, 2]), ValueError, "4 numbers"),
        (lambda: models.mobilenet_v2(width_mult=0), ValueError, "width_mult"),
        (lambda: models.vit_b_16(image_size=100), ValueError, "100 is no multiple"),
        (lambda: tiny_vit()(minitorch.ones(1, 3, 8, 12)), ValueError, r"\(N, 3, 8, 8\)"),
    ],
)
def test_mistakes_are_explained_before_any_download(call, error, message, server):
    with pytest.raises(error, match=message):
        call()
    assert not server.asked


@pytest.mark.parametrize("stages", [[], [[1, 16, 1]]])
def test_mobilenet_refuses_a_malformed_table_of_stages(stages):
    with pytest.raises(ValueError, match="inverted_residual_setting must be one or more rows"):
        models.MobileNetV2(inverted_residual_setting=stages)
