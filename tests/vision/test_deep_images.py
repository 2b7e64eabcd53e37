"""Images that are not 8-bit: masks, scans and depth maps."""

import math

import numpy as np
import pytest
from PIL import Image

import minitorch
from minitorch.testing import assert_close
from minitorch.vision import transforms as T
from minitorch.vision.utils import make_grid

RAMP = np.arange(35).reshape(5, 7) * 37 % 35
VALUES = {
    "1": RAMP % 3 == 0,
    "I;16": (RAMP * 1900).astype("<u2"),
    "I;16B": (RAMP * 1900).astype(">u2"),
    "I": (RAMP * 100_000 - 900_000).astype("i4"),
    "F": (RAMP * 12.5 - 40.25).astype("f4"),
}
EXACT = {
    "gray": (T.Grayscale(), lambda x: x),
    "border": (T.Pad(2, fill=1), lambda x: np.pad(x, 2, constant_values=1)),
    "edge": (T.Pad((1, 2), padding_mode="edge"), lambda x: np.pad(x, [(2, 2), (1, 1)], "edge")),
    "reflect": (T.Pad(2, padding_mode="reflect"), lambda x: np.pad(x, 2, "reflect")),
    "middle": (T.CenterCrop(3), lambda x: x[1:4, 2:5]),
    "frame": (T.CenterCrop((7, 9)), lambda x: np.pad(x, 1)),
    "random crop": (T.RandomCrop((7, 9), padding=1), lambda x: np.pad(x, 1)),
    "mirror": (T.RandomHorizontalFlip(1), np.fliplr),
    "upside down": (T.RandomVerticalFlip(1), np.flipud),
    "nearest": (T.Resize(10, T.InterpolationMode.NEAREST), lambda x: x.repeat(2, 0).repeat(2, 1)),
    "whole crop": (T.RandomResizedCrop((5, 7), (1, 1), (1.4, 1.4)), lambda x: x),
}


@pytest.mark.parametrize("name", EXACT)
@pytest.mark.parametrize("mode", VALUES)
def test_a_transform_keeps_the_values(mode, name):
    picture, (transform, expected) = Image.fromarray(VALUES[mode]), EXACT[name]
    assert picture.mode == mode
    out = transform(picture)
    assert out.mode == ("L" if (mode, name) == ("1", "gray") else mode)
    for x in (T.ToTensor()(out), transform(T.PILToTensor()(picture))):
        np.testing.assert_array_equal(x[0], expected(VALUES[mode]))


@pytest.mark.parametrize("how", [T.InterpolationMode.BILINEAR, T.InterpolationMode.BICUBIC])
@pytest.mark.parametrize("mode", ["I;16", "I;16B", "I", "F"])
def test_pictures_and_tensors_are_resized_alike(mode, how):
    picture, resize = Image.fromarray(VALUES[mode]), T.Resize((8, 4), how)
    expected = resize(T.ToTensor()(picture).double())
    expected = expected.clamp(0, 65535) if "16" in mode else expected
    assert resize(picture).mode == mode
    rounding = 1e-4 if mode == "F" else 1.2  # Pillow rounds after each of its two passes
    assert_close(T.ToTensor()(resize(picture)).double(), expected, rtol=0, atol=rounding)


@pytest.mark.parametrize("antialias", [True, False])
@pytest.mark.parametrize(
    "dtype", [minitorch.int8, minitorch.int16, minitorch.int32, minitorch.int64]
)
def test_an_overshoot_does_not_wrap_around(dtype, antialias):
    limits = minitorch.iinfo(dtype)
    edge = minitorch.tensor([[[limits.min] * 3 + [limits.max] * 3]], dtype=dtype)
    out = T.Resize((1, 24), T.InterpolationMode.BICUBIC, antialias=antialias)(edge)
    assert out.dtype is dtype and (out[..., :12] < 0).all() and (out[..., 12:] > 0).all()


def test_large_integers_are_resized_exactly():
    labels = minitorch.full((1, 4, 4), 2**24 + 1, dtype=minitorch.int32)
    assert T.Resize(3)(labels).equal(labels[:, :3, :3])


def test_a_hole_in_a_depth_map_stays_small(device):
    depth = minitorch.full((1, 12, 12), 2.0, device=device)
    depth[0, 0, 0], depth[0, 0, -1], depth[0, -1, -1] = math.nan, math.inf, -math.inf
    expected = minitorch.full((1, 6, 6), 2.0, device=device)
    expected[0, 0, 0], expected[0, 0, -1], expected[0, -1, -1] = math.nan, math.inf, -math.inf
    assert_close(T.Resize(6)(depth), expected, equal_nan=True)


@pytest.mark.parametrize("mode", VALUES)
def test_to_a_tensor_and_back(mode):
    picture = Image.fromarray(VALUES[mode])
    again = T.ToPILImage(mode)(T.PILToTensor()(picture))
    assert again.mode == mode and again.tobytes() == picture.tobytes()
    assert T.ToTensor()(VALUES[mode]).equal(T.ToTensor()(picture))
    if mode in ("1", "I;16", "I"):
        assert T.ToPILImage()(VALUES[mode]).tobytes() == picture.tobytes()


def test_half_precision_is_normalized_in_float32():
    x = minitorch.full((1, 1, 1), 60000.0).half()
    assert T.Normalize(-60000, 120000)(x).item() == 1


def test_a_grid_stretches_a_signed_scan():
    scan = minitorch.tensor([[-30000, 0, 30000]], dtype=minitorch.int16)
    assert make_grid(scan, normalize=True)[0].tolist() == [[0, 0.5, 1]]


@pytest.mark.parametrize(
    ("transform", "image", "message"),
    [
        (T.Grayscale(3), Image.fromarray(VALUES["I;16"]), "ToTensor"),
        (T.Pad(1, fill=-1), Image.fromarray(VALUES["I;16"]), "cannot hold values from -1"),
        (T.ToPILImage("I;16"), VALUES["F"], "needs whole numbers"),
        (T.ToPILImage(), minitorch.ones(3, 2, 2).int(), r"\(1, H, W\)"),
    ],
)
def test_what_a_mode_cannot_hold_is_refused(transform, image, message):
    with pytest.raises(ValueError, match=message):
        transform(image)
