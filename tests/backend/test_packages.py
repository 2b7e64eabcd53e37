"""safetensors and ml_dtypes are imported only when needed, since a browser may lack them."""

import sys

import pytest

import minitorch


def test_only_the_safetensors_format_needs_safetensors(monkeypatch, tmp_path):
    minitorch.save(minitorch.ones(2), path := tmp_path / "x")
    before = path.read_bytes()
    monkeypatch.setitem(sys.modules, "safetensors", None)
    monkeypatch.setitem(sys.modules, "safetensors.numpy", None)
    with pytest.raises(ImportError, match="pip install safetensors"):
        minitorch.load(path)
    with pytest.raises(ImportError, match="pip install safetensors"):
        minitorch.save(minitorch.zeros(2), path)
    assert path.read_bytes() == before
    minitorch.save(minitorch.zeros(2), path, format="torch")
    assert minitorch.load(path).tolist() == [0, 0]


def test_bfloat16_names_the_package_that_it_needs(monkeypatch):
    monkeypatch.setitem(sys.modules, "ml_dtypes", None)
    with pytest.raises(ImportError, match="bfloat16 needs a package: pip install ml_dtypes"):
        minitorch.finfo(minitorch.bfloat16)
