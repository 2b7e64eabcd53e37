"""What the convolutional models share."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias

from minitorch import nn

NormLayer: TypeAlias = Callable[[int], nn.Module]  # from the number of channels


def conv_norm_activation(
    before: int,
    after: int,
    size: int,
    norm_layer: NormLayer,
    activation: Callable[[], nn.Module] | None,
    stride: int = 1,
    groups: int = 1,
) -> nn.Sequential:
    """The usual three layers. The convolution needs no bias, since the normalization has one."""
    conv = nn.Conv2d(before, after, size, stride, padding=size // 2, groups=groups, bias=False)
    layers = nn.Sequential(conv, norm_layer(after))
    return layers.append(activation()) if activation else layers


def init_convolutions(model: nn.Module) -> None:
    """He initialization, which keeps the gradient's variance the same from layer to layer."""
    for layer in model.modules():
        if isinstance(layer, nn.Conv2d):
            nn.init.kaiming_normal_(layer.weight, mode="fan_out", nonlinearity="relu")
            if layer.bias is not None:
                nn.init.zeros_(layer.bias)


def init_linear(layer: nn.Linear | nn.Conv2d, std: float) -> None:
    """Small random weights, and no bias to begin with."""
    nn.init.normal_(layer.weight, std=std)
    if layer.bias is not None:
        nn.init.zeros_(layer.bias)
