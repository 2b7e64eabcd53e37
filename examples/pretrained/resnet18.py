"""Name what is in a photo, with a ResNet-18 that was trained on ImageNet's 1,000 classes.

    python examples/pretrained/resnet18.py photo.jpg

It needs `pip install pillow huggingface_hub`. The first run downloads 47 MB of weights, which are
timm's resnet18.a1_in1k (Apache 2.0). The model is that of He, Zhang, Ren and Sun (2015).
"""

import argparse
import json
from pathlib import Path

import minitorch
from minitorch import Tensor, hub, nn
from minitorch.io import NameMapping, load_into, rewrite
from minitorch.vision import transforms
from minitorch.vision.io import read_image

WEIGHTS, WEIGHTS_REVISION = "timm/resnet18.a1_in1k", "491b427b45c94c7fb0e78b5474cc919aff584bbf"
LABELS, LABELS_REVISION = "microsoft/resnet-50", "34c2154c194f829b11125337b98c8f5f9965ff19"

# A photo is prepared as the weights' config.json says.
prepare = transforms.Compose(
    [
        transforms.Resize(235, transforms.InterpolationMode.BICUBIC),
        transforms.CenterCrop(224),
        transforms.ConvertImageDtype(minitorch.float32),
        transforms.Normalize(mean=(0.485, 0.456, 0.406), std=(0.229, 0.224, 0.225)),
    ]
)


def conv_norm(before: int, after: int, size: int, stride: int = 1) -> nn.Module:
    conv = nn.Conv2d(before, after, size, stride, padding=size // 2, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(after))


class Block(nn.Module):
    """relu(x + f(x)): the layers learn only what to add to their input."""

    def __init__(self, before: int, after: int, stride: int = 1) -> None:
        super().__init__()
        self.first = conv_norm(before, after, 3, stride)
        self.second = conv_norm(after, after, 3)
        self.shortcut = nn.Identity() if stride == 1 else conv_norm(before, after, 1, stride)

    def forward(self, x: Tensor) -> Tensor:
        return (self.shortcut(x) + self.second(self.first(x).relu())).relu()


class ResNet18(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.stem = conv_norm(3, 64, 7, stride=2)
        self.layer1 = nn.Sequential(Block(64, 64), Block(64, 64))
        self.layer2 = nn.Sequential(Block(64, 128, stride=2), Block(128, 128))
        self.layer3 = nn.Sequential(Block(128, 256, stride=2), Block(256, 256))
        self.layer4 = nn.Sequential(Block(256, 512, stride=2), Block(512, 512))
        self.fc = nn.Linear(512, 1000)

    def forward(self, x: Tensor) -> Tensor:  # (N, 3, 224, 224)
        x = nn.functional.max_pool2d(self.stem(x).relu(), 3, stride=2, padding=1)  # (N, 64, 56, 56)
        x = self.layer4(self.layer3(self.layer2(self.layer1(x))))  # (N, 512, 7, 7)
        return self.fc(x.mean(dim=(2, 3)))  # (N, 1000)


# The file's names, and ours. Those of fc are the same in both.
NAMES = NameMapping(
    [
        rewrite("conv1.{part}", "stem.0.{part}"),
        rewrite("bn1.{part}", "stem.1.{part}"),
        rewrite("{layer}.{i}.conv1.{part}", "{layer}.{i}.first.0.{part}"),
        rewrite("{layer}.{i}.bn1.{part}", "{layer}.{i}.first.1.{part}"),
        rewrite("{layer}.{i}.conv2.{part}", "{layer}.{i}.second.0.{part}"),
        rewrite("{layer}.{i}.bn2.{part}", "{layer}.{i}.second.1.{part}"),
        rewrite("{layer}.{i}.downsample.{j}.{part}", "{layer}.{i}.shortcut.{j}.{part}"),
    ]
)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("photo", type=Path)
    parser.add_argument("--device", default="cpu", help="cpu, cuda or cuda:N")
    args = parser.parse_args()

    try:
        image = read_image(args.photo, mode="RGB").to(args.device)  # (3, H, W)
        weights = hub.download(WEIGHTS, "model.safetensors", revision=WEIGHTS_REVISION)
        config = hub.download(LABELS, "config.json", revision=LABELS_REVISION)
    except (ImportError, OSError, RuntimeError) as error:
        raise SystemExit(str(error)) from None
    labels = json.loads(config.read_bytes())["id2label"]
    model = ResNet18().to(args.device).eval()
    load_into(model, weights, mapping=NAMES, strict=True)

    with minitorch.no_grad():
        chances, classes = model(prepare(image)[None])[0].softmax(dim=0).topk(5)
    names = [labels[str(i)] for i in classes.tolist()]
    for chance, name in zip(chances.tolist(), names, strict=True):
        print(f"{chance:6.1%}  {name}")
    print(f"prediction: {names[0]}")


if __name__ == "__main__":
    main()
