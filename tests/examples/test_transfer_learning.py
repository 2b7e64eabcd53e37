"""The example of transfer learning, on random weights. tests/hub has the real ones."""

import sys

import pytest

import minitorch
from examples.pretrained import transfer_learning
from minitorch import hub, nn
from minitorch.testing import assert_close
from minitorch.vision import models
from minitorch.vision.io import read_image, write_png


def write_classes(folder, names=("red", "green")):
    for channel, name in enumerate(names):
        (folder / name).mkdir(parents=True)
        for i in range(5):
            image = minitorch.randint(40, (3, 9, 12)).byte()
            image[channel] += 200
            write_png(image, folder / name / f"{i}.png")


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(hub, "_fetch", lambda *_: tmp_path / "model.safetensors")

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["transfer_learning.py", "photos", *arguments])
        transfer_learning.main()
        return capsys.readouterr().out

    return run


def test_it_learns_a_folder_and_draws_the_pictures(run, tmp_path):
    write_classes(tmp_path / "photos")
    minitorch.save(models.resnet18().state_dict(), "model.safetensors")
    output = run("--size", "16")
    assert "red, taken for red" in output
    assert output.endswith("accuracy on 2 held-out images: 100.0%\n")
    assert read_image("grad_cam.png").shape == (3, 38, 38)


def test_a_folder_that_is_already_split_is_kept_so(tmp_path):
    for part in ("train", "val"):
        write_classes(tmp_path / part)
    train, test, classes = transfer_learning.read_folder(tmp_path, 8)
    assert (len(train), len(test), classes) == (10, 10, ["green", "red"])


def test_grad_cam_marks_the_evidence_for_the_predicted_class(device):
    """Class k's logit is the mean of channel k, so its heat is that channel."""
    model = nn.Sequential(nn.Identity(), nn.AdaptiveAvgPool2d(1), nn.Flatten())
    images = minitorch.rand(2, 2, 4, 4, device=device) / 2
    images[0, 1, 0], images[1, 0, 3] = 1, 1
    images[0, 0] /= 4
    images[1, 1] /= 4
    heat = transfer_learning.grad_cam(model, model[0], images)
    assert_close(heat[:, 0], images[[0, 1], [1, 0]])


def test_a_wrong_folder_or_option_is_explained(run, tmp_path, capsys):
    with pytest.raises(SystemExit, match="photos"):
        run()
    write_classes(tmp_path / "photos", ["red"])
    with pytest.raises(SystemExit, match="two classes or more"):
        run()
    with pytest.raises(SystemExit):
        run("--output", "absent/a.png")
    assert "a folder that exists" in capsys.readouterr().err
