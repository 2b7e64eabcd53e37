"""Warps, colours, filters and the v2 spellings. tests/torchvision compares them all by value."""

import pickle

import numpy as np
import pytest
from PIL import Image

import minitorch
from minitorch import nn
from minitorch.testing import assert_close
from minitorch.vision import transforms as T
from minitorch.vision.transforms import functional as F
from minitorch.vision.transforms import v2

PIXELS = np.random.default_rng(0).integers(30, 220, (17, 20, 3), np.uint8)
PICTURE, X = Image.fromarray(PIXELS), minitorch.tensor(PIXELS).permute(2, 0, 1)
BILINEAR = T.InterpolationMode.BILINEAR

# Each with the number of levels by which Pillow's arithmetic may differ.
TRANSFORMS = [
    (T.RandomRotation((10, 60), fill=(1, 2, 3)), 0),
    (T.RandomRotation((10, 60), expand=True), 0),
    (T.RandomAffine(30, (0.2, 0.2), (0.7, 1.2), (0, 9, 0, 9), fill=7, center=(4, 5)), 0),
    (T.ColorJitter(0.5, 0.5, 0.5), 3),
    (T.ColorJitter(hue=0.4), 9),  # Pillow keeps a hue in 8 bits
    (T.RandomGrayscale(1), 1),
    (T.GaussianBlur((3, 5)), 0),
    (T.RandomApply([T.Pad(1, (4, 5, 6)), T.CenterCrop((19, 5))], 1), 0),
    (T.RandomChoice([T.CenterCrop(3), T.CenterCrop(4)]), 0),
    (T.Lambda(F.invert), 0),
    (T.Lambda(F.equalize), 0),
    (T.Lambda(F.autocontrast), 1),
]


@pytest.mark.parametrize(("transform", "within"), TRANSFORMS, ids=lambda x: type(x).__name__)
def test_tensors_and_pictures_are_transformed_alike(transform, within, device):
    results, transform = [], pickle.loads(pickle.dumps(transform))
    for image in (PICTURE, X.to(device), X.to(device).expand(2, 2, -1, -1, -1)):
        minitorch.manual_seed(1)
        results.append(transform(image))
    picture, x, batch = results
    assert picture != PICTURE
    assert (x.dtype, x.device.type) == (minitorch.uint8, device)
    assert_close(x.cpu().int(), F.pil_to_tensor(picture).int(), rtol=0, atol=within)
    assert_close(batch[1, 1], x)


@pytest.mark.parametrize("policy", [T.RandAugment(1), T.TrivialAugmentWide(fill=0)], ids=str)
@pytest.mark.parametrize("dtype", [minitorch.uint8, minitorch.float16])
def test_a_policy_varies_and_keeps_the_kind_of_image(policy, dtype):
    x = F.convert_image_dtype(X, dtype)
    draws = minitorch.stack([policy(x) for _ in range(50)])
    assert (draws.shape[1:], draws.dtype) == (x.shape, dtype)
    assert len({draw.numpy().tobytes() for draw in draws}) > 14
    assert 0 <= draws.min() <= draws.max() <= (255 if dtype is minitorch.uint8 else 1)


def test_warps_move_pixels_to_the_right_place():
    x = minitorch.arange(1, 10).view(3, 3)
    assert F.rotate(x, 90).tolist() == [[3, 6, 9], [2, 5, 8], [1, 4, 7]]
    assert F.affine(x, 90, (0, 0), 1, 0).tolist() == [[7, 4, 1], [8, 5, 2], [9, 6, 3]]
    assert F.affine(x, 0, (1, -1), 1, 0, fill=-1).tolist() == [[-1, 4, 5], [-1, 7, 8], [-1] * 3]
    assert F.affine(x, 0, (0, 0), 1, 45).tolist() == [[0, 1, 2], [4, 5, 6], [8, 9, 0]]
    assert F.affine(x, 0, (0, 0), 3, 0, center=(0, 0)).unique().tolist() == [1]
    assert F.affine(x.float(), 0, (0.5, 0), 1, 0, BILINEAR)[0].tolist() == [0.5, 1.5, 2.5]
    assert F.rotate(x + 2**40, 180)[0, 0] == 2**40 + 9


@pytest.mark.parametrize("quarters", [-1, 0, 1, 2, 3])
def test_a_right_angle_loses_nothing_when_one_side_is_odd(quarters):
    for image in (X, PICTURE):
        turned = v2.ToImage()(F.rotate(image, 90 * quarters, expand=True))
        assert np.array_equal(turned.permute(1, 2, 0).numpy(), np.rot90(PIXELS, quarters))


@pytest.mark.parametrize("dtype", ["<u2", ">u2", "i4", "f4"])
def test_a_deep_picture_keeps_its_mode_and_values(dtype):
    picture = Image.fromarray(np.full((9, 9), 40_000, dtype))
    for result in (F.rotate(picture, 30, BILINEAR, fill=300), F.gaussian_blur(picture, 3)):
        assert result.mode == picture.mode
        assert result.getpixel((4, 4)) == pytest.approx(40_000, abs=0.01)
    assert F.rotate(picture, 45, fill=300).getpixel((0, 0)) == 300


def test_colours_change_by_their_formulas():
    x = minitorch.tensor([0.8, 0.4, 0.0]).view(3, 1, 1)
    gray = 0.2989 * 0.8 + 0.587 * 0.4
    for result, expected in [
        (F.adjust_brightness(x, 1.5), [1, 0.6, 0]),
        (F.adjust_contrast(x, 0), [gray] * 3),
        (F.adjust_saturation(x, 0.5), [0.4 + gray / 2, 0.2 + gray / 2, gray / 2]),
        (F.adjust_hue(x, 1 / 3), [0, 0.8, 0.4]),
        (F.adjust_hue(x * 0, 0.2), [0, 0, 0]),
        (F.solarize(x, 0.5), [0.2, 0.4, 0]),
        (F.posterize(x, 1), [0.5, 0, 0]),
        (F.autocontrast(x), [0.8, 0.4, 0]),
    ]:
        assert result.flatten().tolist() == pytest.approx(expected, abs=1e-6)


def test_filters_spread_a_dot_by_their_kernels():
    x = minitorch.zeros(1, 5, 5)
    x[0, 2, 2] = 1
    kernel = np.exp([-0.5, 0, -0.5]) / np.exp([-0.5, 0, -0.5]).sum()
    assert F.gaussian_blur(x, (3, 1), 1)[0, 2].tolist() == pytest.approx([0, *kernel, 0])
    assert (13 * F.adjust_sharpness(x, 0))[0, 2].tolist() == pytest.approx([0, 1, 5, 1, 0])


def test_alpha_survives_a_change_of_colour():
    (picture := PICTURE.copy()).putalpha(99)
    for change in (F.invert, lambda p: F.adjust_hue(p, 0.2), lambda p: F.adjust_contrast(p, 2)):
        assert np.array_equal(change(picture), np.dstack([change(PICTURE), np.full((17, 20), 99)]))


def test_augmenting_has_a_gradient():
    def augment(x):
        return F.gaussian_blur(F.adjust_hue(F.rotate(x, 20, BILINEAR, fill=0.5), 0.1), 3)

    x = minitorch.rand(3, 3, 3, dtype=minitorch.float64, requires_grad=True)
    assert minitorch.autograd.gradcheck(augment, (x,))


def test_erasing_covers_one_rectangle_of_a_copy(device):
    x = minitorch.zeros(2, 3, 10, 10, device=device)
    y = T.RandomErasing(1, (0.16, 0.16), (4, 4), value=(1, 2, 3))(x)
    assert y.sum((2, 3)).tolist() == [[16, 32, 48]] * 2
    assert (y[0, 0].any(1).sum(), y[0, 0].any(0).sum(), x.any()) == (8, 2, False)
    assert T.RandomErasing(0)(x) is T.RandomErasing(1, (1, 1), (1, 1))(x) is x
    assert T.RandomErasing(1, value="random", inplace=True)(x) is x
    assert x.min() < 0 < x.max()


def test_chances_are_as_given():
    choice = T.RandomChoice([lambda _: 0, lambda _: 1, lambda _: 2], p=[3, 0, 1])
    picks = [choice(None) for _ in range(200)]
    assert 1 not in picks and 30 < picks.count(2) < 70
    sometimes = T.RandomApply(nn.ModuleList([T.Lambda(abs)]), p=0.2)
    assert 25 < [sometimes(-1) for _ in range(200)].count(1) < 55


def test_v2_converts_pictures_arrays_and_tensors():
    for image in (PICTURE, PIXELS, X):
        assert_close(v2.ToImage()(image), X)
    assert v2.ToImage()(X[0]).shape == (1, 17, 20)
    assert_close(v2.ToDtype(minitorch.float32)(X), X.float())
    assert_close(v2.ToDtype(minitorch.float32, scale=True)(X), X / 255)
    assert v2.functional.get_size(v2.Resize((4, 5), "nearest")(PICTURE)) == [4, 5]


def test_v2_changes_only_the_image_of_a_sample():
    flip, label = v2.Compose([v2.ToImage(), v2.RandomHorizontalFlip(1)]), minitorch.eye(2)
    assert_close(flip(PICTURE), X.flip(-1))
    assert_close(flip(label, PICTURE), (label, X.flip(-1)))
    assert_close(flip({"image": X, "label": 3}), {"image": X.flip(-1), "label": 3})
    assert_close(v2.Compose([flip, lambda x, y: (x, y + 1), flip])(X, 3), (X, 4))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: T.RandomRotation(-5), ValueError, "degrees .* not -5"),
        (lambda: T.RandomRotation((9, 1)), ValueError, r"\(low, high\)"),
        (lambda: T.RandomAffine(0, translate=(4, 4)), ValueError, "share of the image"),
        (lambda: T.RandomAffine(0, translate=0.1), TypeError, "two numbers"),
        (lambda: T.RandomAffine(0, scale=(0, 1)), ValueError, "scale"),
        (lambda: T.RandomAffine(0, shear=(1, 2, 3)), ValueError, "shear"),
        (lambda: T.ColorJitter(hue=0.6), ValueError, "hue=0.6"),
        (lambda: T.ColorJitter(contrast=(-1, 1)), ValueError, "contrast"),
        (lambda: T.GaussianBlur(4), ValueError, "odd"),
        (lambda: T.GaussianBlur(3, 0), ValueError, "sigma"),
        (lambda: T.GaussianBlur(41)(X), ValueError, r"too large for \(17, 20\)"),
        (lambda: T.GaussianBlur(3)(PICTURE.quantize()), TypeError, "palette"),
        (lambda: T.RandomGrayscale()(X.permute(1, 2, 0)), TypeError, "not 17"),
        (lambda: T.RandomErasing(0)(PICTURE), TypeError, "ToTensor"),
        (lambda: T.RandomErasing(value="noise"), ValueError, "'random'"),
        (lambda: T.RandomErasing(value=(1, 2))(X), ValueError, "one number or 3"),
        (lambda: T.RandomApply(T.Grayscale()), TypeError, "takes a list"),
        (lambda: T.RandomApply([T.Grayscale]), TypeError, r"write Grayscale\(\)"),
        (lambda: T.RandomChoice([]), ValueError, "at least one"),
        (lambda: T.RandomChoice([abs, abs], p=0.5), ValueError, "2 weights"),
        (lambda: T.RandAugment(magnitude=31), ValueError, "from 0 to 30"),
        (lambda: F.rotate(X, 9, fill=(1, 2)), ValueError, "one number or 3"),
        (lambda: F.rotate(X, float("nan")), ValueError, "nan"),
        (lambda: F.rotate(X, 9, T.InterpolationMode.BICUBIC), ValueError, "not BICUBIC"),
        (lambda: F.adjust_brightness(X, -1), ValueError, "brightness_factor"),
        (lambda: F.adjust_brightness(PIXELS, 1), TypeError, "ndarray"),
        (lambda: F.adjust_contrast(X.int(), 1), TypeError, "int32"),
        (lambda: F.adjust_hue(PICTURE.quantize(), 0), TypeError, "mode 'P'"),
        (lambda: F.solarize(X / 255, 128), ValueError, "above white"),
        (lambda: v2.ToDtype({"others": None}), TypeError, "one dtype"),
        (lambda: v2.Compose([v2.Pad(1)])(PICTURE, PICTURE), NotImplementedError, "mask"),
    ],
)
def test_mistakes_are_explained(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_random_choice_takes_its_transforms_from_an_iterator():
    choice = T.RandomChoice(T.CenterCrop(size) for size in [4])
    assert choice(X).shape == choice(X).shape == (3, 4, 4)


def test_random_grayscale_says_that_the_channels_are_missing():
    with pytest.raises(TypeError, match=r"\(\.\.\., C, H, W\), not \(3, 5\)"):
        T.RandomGrayscale()(minitorch.zeros(3, 5))
