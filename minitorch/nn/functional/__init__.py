"""The layers and losses as functions, with their weights as arguments.

Each is defined beside its layer, in the file of its topic: `dropout` is in `nn/dropout.py`.
"""

from minitorch.nn.activation import (
    celu,
    elu,
    gelu,
    glu,
    gumbel_softmax,
    hardsigmoid,
    hardswish,
    hardtanh,
    leaky_relu,
    log_softmax,
    logsigmoid,
    mish,
    prelu,
    relu,
    relu6,
    selu,
    sigmoid,
    silu,
    softmax,
    softplus,
    tanh,
)
from minitorch.nn.attention import scaled_dot_product_attention
from minitorch.nn.classification import cross_entropy, nll_loss
from minitorch.nn.conv import conv1d, conv2d, conv_transpose1d, conv_transpose2d
from minitorch.nn.distance import cosine_similarity, normalize, pairwise_distance
from minitorch.nn.dropout import dropout, dropout2d
from minitorch.nn.embedding import embedding, one_hot
from minitorch.nn.linear import linear
from minitorch.nn.loss import (
    binary_cross_entropy,
    binary_cross_entropy_with_logits,
    cosine_embedding_loss,
    huber_loss,
    kl_div,
    l1_loss,
    mse_loss,
    smooth_l1_loss,
    triplet_margin_loss,
)
from minitorch.nn.norm import batch_norm, group_norm, instance_norm, layer_norm, rms_norm
from minitorch.nn.padding import pad
from minitorch.nn.pooling import (
    adaptive_avg_pool1d,
    adaptive_avg_pool2d,
    adaptive_max_pool1d,
    adaptive_max_pool2d,
    avg_pool1d,
    avg_pool2d,
    max_pool1d,
    max_pool2d,
)
from minitorch.nn.resizing import interpolate, pixel_shuffle
from minitorch.nn.warping import affine_grid, grid_sample
from minitorch.nn.windows import unfold

__all__ = [
    "adaptive_avg_pool1d", "adaptive_avg_pool2d", "adaptive_max_pool1d", "adaptive_max_pool2d",
    "affine_grid", "avg_pool1d", "avg_pool2d", "batch_norm", "binary_cross_entropy",
    "binary_cross_entropy_with_logits", "celu", "conv1d", "conv2d", "conv_transpose1d",
    "conv_transpose2d", "cosine_embedding_loss", "cosine_similarity", "cross_entropy", "dropout",
    "dropout2d", "elu", "embedding", "gelu", "glu", "grid_sample", "group_norm", "gumbel_softmax",
    "hardsigmoid", "hardswish", "hardtanh", "huber_loss", "instance_norm", "interpolate", "kl_div",
    "l1_loss", "layer_norm", "leaky_relu", "linear", "log_softmax", "logsigmoid", "max_pool1d",
    "max_pool2d", "mish", "mse_loss", "nll_loss", "normalize", "one_hot", "pad",
    "pairwise_distance", "pixel_shuffle", "prelu", "relu", "relu6", "rms_norm",
    "scaled_dot_product_attention", "selu", "sigmoid", "silu", "smooth_l1_loss", "softmax",
    "softplus", "tanh", "triplet_margin_loss", "unfold",
]  # fmt: skip
