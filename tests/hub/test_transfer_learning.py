"""Transfer learning from the pretrained ResNet-18: a cat or a cup, in a corner of a gray sky."""

import sys

import numpy as np
import pytest
import skimage.data
from PIL import Image

from examples.pretrained import transfer_learning

SIZE, HALF = 192, 96


@pytest.mark.parametrize("options", [[], ["--fine-tune"]], ids=["frozen", "fine-tuned"])
def test_it_learns_and_grad_cam_points_at_the_object(
    options, device, tmp_path, monkeypatch, capsys
):
    rng = np.random.default_rng(0)
    for name in ("chelsea", "coffee"):
        (tmp_path / name).mkdir()
        thing = Image.fromarray(getattr(skimage.data, name)()).resize((HALF, HALF))
        for i in range(15):
            scene = Image.fromarray(skimage.data.camera()[:SIZE, -SIZE:]).convert("RGB")
            scene.paste(thing, tuple((HALF * rng.integers(2, size=2)).tolist()))
            scene.save(tmp_path / name / f"{i}.png")

    seen, paint = [], transfer_learning.paint
    monkeypatch.setattr(transfer_learning, "paint", lambda *x: seen.extend(x) or paint(*x))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["", ".", "--size", str(SIZE), "--device", device, *options])
    transfer_learning.main()
    assert capsys.readouterr().out.endswith("6 held-out images: 100.0%\n")

    def strongest_quarter(x):
        return x.reshape(-1, 2, HALF, 2, HALF).mean((2, 4)).flatten(1).argmax(1).tolist()

    images, heat = seen
    assert strongest_quarter(heat) == strongest_quarter(images.std(1))  # only the object has colour
