"""Teach a pretrained ResNet-18 your own classes, and draw where it looks, with Grad-CAM.

    python examples/pretrained/transfer_learning.py photos

The folder needs a folder of images for each class, such as photos/ants/ and photos/bees/. A few
dozen images a class are enough. Every fifth is held out, unless the class folders are already
sorted into photos/train/ and photos/val/.

It needs `pip install pillow huggingface_hub`. The first run downloads 47 MB of weights, which are
timm's resnet18.a1_in1k (Apache 2.0).
"""

import argparse
from pathlib import Path

from tqdm import trange

import minitorch
from minitorch import Tensor, hub, nn
from minitorch.io import load_into
from minitorch.nn import functional as F
from minitorch.utils.data import DataLoader, Dataset, Subset
from minitorch.vision import models
from minitorch.vision.datasets import ImageFolder
from minitorch.vision.transforms import v2
from minitorch.vision.utils import save_image

WEIGHTS, WEIGHTS_REVISION = "timm/resnet18.a1_in1k", "491b427b45c94c7fb0e78b5474cc919aff584bbf"

normalize = v2.Normalize(mean=(0.485, 0.456, 0.406), std=(0.229, 0.224, 0.225))  # as in pretraining


def read_folder(folder: Path, size: int) -> tuple[Dataset, Dataset, list[str]]:
    """The training images, which vary each time they are read; the test images; the classes."""
    to_floats = [v2.ToImage(), v2.ToDtype(minitorch.float32, scale=True)]
    vary = [
        v2.RandomResizedCrop(size, scale=(0.6, 1)),
        v2.RandomHorizontalFlip(),
        v2.ColorJitter(brightness=0.2, contrast=0.2),
    ]
    is_split = (folder / "train").is_dir() and (folder / "val").is_dir()
    train = ImageFolder(folder / "train" if is_split else folder, v2.Compose(vary + to_floats))
    test = ImageFolder(
        folder / "val" if is_split else folder,
        v2.Compose([v2.Resize(size), v2.CenterCrop(size), *to_floats]),
    )
    if train.classes != test.classes or len(train.classes) < 2:
        raise ValueError(
            f"expected two classes or more, the same for training and testing, but {folder} has "
            f"{train.classes} and {test.classes}"
        )
    if is_split:
        return train, test, train.classes
    kept = [i for i in range(len(train)) if i % 5 != 0]
    return Subset(train, kept), Subset(test, range(0, len(test), 5)), train.classes


def pretrained_model(classes: int, fine_tune: bool) -> models.ResNet:
    """Keep the features that ImageNet taught, and put a new last layer on top of them."""
    model = models.resnet18()
    weights = hub.download(WEIGHTS, "model.safetensors", revision=WEIGHTS_REVISION)
    load_into(model, weights, strict=True)
    model.requires_grad_(False)  # frozen layers need no backward pass
    model.layer4.requires_grad_(fine_tune)
    model.fc = nn.Linear(model.fc.in_features, classes)
    return model.eval()  # even in training, so that batch norm keeps ImageNet's statistics


def grad_cam(model: nn.Module, layer: nn.Module, images: Tensor) -> Tensor:
    """(N, 1, H, W), from 0 to 1: how much each place speaks for the class that the model predicts.

    Each channel of the layer's output is a coarse map of one feature. The mean gradient of the
    class's logit says how much that feature counts (Selvaraju and others, 2017):

        heat = relu(Σₖ mean(∂logit / ∂mapₖ) · mapₖ)
    """
    outputs = []

    def keep(module: nn.Module, inputs: tuple, output: Tensor) -> Tensor:
        outputs.append(output.detach().requires_grad_())  # the backward pass can stop here
        return outputs[0]

    with layer.register_forward_hook(keep):
        logits = model(images)  # (N, classes)
    (maps,) = outputs  # (N, 512, H / 32, W / 32)
    (grads,) = minitorch.autograd.grad(logits.amax(dim=1).sum(), maps)
    heat = (grads.mean(dim=(2, 3), keepdim=True) * maps.detach()).sum(dim=1, keepdim=True).relu()
    heat = F.interpolate(heat, images.shape[2:], mode="bilinear")
    return heat / heat.amax(dim=(2, 3), keepdim=True).clamp(min=1e-12)


def paint(images: Tensor, heat: Tensor) -> Tensor:
    """Lay the heat over the images, in colours that run from blue through green to red."""
    peaks = heat.new_tensor([0.75, 0.5, 0.25]).view(3, 1, 1)  # of red, green and blue
    return (images + (1.5 - 4 * (heat - peaks).abs()).clamp(0, 1)) / 2


@minitorch.no_grad()
def accuracy(model: nn.Module, data: Dataset, device: str) -> float:
    right = 0
    for images, labels in DataLoader(data, batch_size=16):
        right += (model(normalize(images.to(device))).argmax(1).cpu() == labels).sum().item()
    return right / len(data)


def run(args: argparse.Namespace) -> None:
    minitorch.manual_seed(args.seed)
    train, test, classes = read_folder(args.folder, args.size)
    model = pretrained_model(len(classes), args.fine_tune).to(args.device)
    groups = [{"params": model.fc.parameters(), "lr": 0.01}]
    if args.fine_tune:  # in small steps, so as not to undo the pretraining
        groups.append({"params": model.layer4.parameters(), "lr": 0.0001})
    optimizer = minitorch.optim.Adam(groups)

    for _ in (epochs := trange(args.epochs, unit="epoch")):
        for images, labels in DataLoader(train, batch_size=16, shuffle=True):
            optimizer.zero_grad()
            logits = model(normalize(images.to(args.device)))
            loss = F.cross_entropy(logits, labels.to(args.device))
            loss.backward()
            optimizer.step()
            epochs.set_postfix(loss=loss.item())

    images, labels = next(iter(DataLoader(test, batch_size=8, shuffle=True)))
    images = images.to(args.device)
    heat = grad_cam(model, model.layer4, normalize(images))
    save_image([*images, *paint(images, heat)], args.output, nrow=len(images))
    print(f"{args.output} shows, from left to right:")
    for label, guess in zip(labels, model(normalize(images)).argmax(1).tolist(), strict=True):
        print(f"  {classes[label]}, taken for {classes[guess]}")
    print(f"accuracy on {len(test)} held-out images: {accuracy(model, test, args.device):.1%}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--epochs", type=int, default=5)
    parser.add_argument("--size", type=int, default=224, help="the images' height and width")
    parser.add_argument("--fine-tune", action="store_true", help="also train the last stage")
    parser.add_argument("--output", type=Path, default=Path("grad_cam.png"))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--device", default="cpu", help="cpu, cuda or cuda:N")
    args = parser.parse_args()
    if args.epochs < 1 or args.size < 1:
        parser.error("--epochs and --size must be at least 1")
    if args.output.suffix.lower() not in (".png", ".jpg") or not args.output.parent.is_dir():
        parser.error("--output must be a .png or .jpg file, in a folder that exists")
    try:
        run(args)
    except (ImportError, OSError, RuntimeError, ValueError) as error:
        raise SystemExit(str(error)) from None


if __name__ == "__main__":
    main()
