"""The pretrained ResNet-18, on photos from scikit-image. The first run downloads 47 MB."""

import sys

import pytest
import skimage.data
from PIL import Image

from examples.pretrained import resnet18


@pytest.mark.parametrize(("photo", "name"), [("chelsea", " cat"), ("coffee", "espresso")])
def test_it_names_what_is_in_the_photo(photo, name, device, tmp_path, monkeypatch, capsys):
    Image.fromarray(getattr(skimage.data, photo)()).save(path := tmp_path / "photo.png")
    monkeypatch.setattr(sys, "argv", ["resnet18.py", str(path), "--device", device])
    resnet18.main()
    last_line = capsys.readouterr().out.splitlines()[-1]
    assert last_line.startswith("prediction: ")
    assert name in last_line
