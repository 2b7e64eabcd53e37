"""The example that quantises a network."""

import re
import runpy
import sys

from tests.support.pages import ROOT


def test_int8_is_under_a_third_of_the_size_and_as_accurate(device, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["quantize", "--steps", "60", "--device", device])
    runpy.run_path(str(ROOT / "examples" / "quantize.py"), run_name="__main__")
    found = re.findall(r"(\d+) KiB, accuracy ([\d.]+)%", capsys.readouterr().out)
    (size, accuracy), (int8_size, int8_accuracy) = [map(float, each) for each in found]
    assert int8_size < size / 3 and accuracy > 85 and abs(int8_accuracy - accuracy) < 1
