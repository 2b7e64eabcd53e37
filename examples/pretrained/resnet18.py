"""Name what is in a photo, with a ResNet-18 that was trained on ImageNet's 1,000 classes.

    python examples/pretrained/resnet18.py photo.jpg

It needs `pip install pillow huggingface_hub`. The first run downloads 47 MB of weights, which are
timm's resnet18.a1_in1k (Apache 2.0). The model itself is in minitorch/vision/models/resnet.py.
"""

import argparse
from pathlib import Path

import minitorch
from minitorch import hub
from minitorch.io import load_into
from minitorch.vision import models, transforms
from minitorch.vision.io import read_image

WEIGHTS, WEIGHTS_REVISION = "timm/resnet18.a1_in1k", "491b427b45c94c7fb0e78b5474cc919aff584bbf"
CLASSES = models.ResNet18_Weights.DEFAULT.meta["categories"]  # ImageNet's, in the usual order

# A photo is prepared as the weights' config.json says.
prepare = transforms.Compose(
    [
        transforms.Resize(235, transforms.InterpolationMode.BICUBIC),
        transforms.CenterCrop(224),
        transforms.ConvertImageDtype(minitorch.float32),
        transforms.Normalize(mean=(0.485, 0.456, 0.406), std=(0.229, 0.224, 0.225)),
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
    except (ImportError, OSError, RuntimeError) as error:
        raise SystemExit(str(error)) from None
    model = models.resnet18().to(args.device).eval()
    load_into(model, weights, strict=True)

    with minitorch.no_grad():
        chances, classes = model(prepare(image)[None])[0].softmax(dim=0).topk(5)
    names = [CLASSES[i] for i in classes.tolist()]
    for chance, name in zip(chances.tolist(), names, strict=True):
        print(f"{chance:6.1%}  {name}")
    print(f"prediction: {names[0]}")


if __name__ == "__main__":
    main()
