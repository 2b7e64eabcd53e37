"""Every layer, with PyTorch's weights loaded, across its options."""

import itertools
import warnings

import numpy as np
import pytest
import torch

import minitorch
from tests.table.harness import assert_same, pull_back, tensors, to_numpy

rng = np.random.default_rng(0)
CASES = []


def x(*shape):
    return rng.standard_normal(shape)


def case(name, args=(), inputs=(), call=None, **choices):
    """One case for each combination of the choices. `call` gives keywords for `forward`."""
    for values in itertools.product(*choices.values()):
        options = dict(zip(choices, values, strict=True))
        CASES.append(
            pytest.param(
                name, args, options, inputs, call or {}, id=f"{name}{options}{list(call or ())}"
            )
        )


BOTH = (False, True)
SIGNALS, IMAGES, STEPS, MEMORY = [x(3, 4, 7)], [x(2, 4, 7, 6)], x(3, 3, 4), x(3, 3, 4)
LATER, PADDING = np.triu(np.ones((3, 3), bool), 1), np.arange(3) >= np.array([[3], [2], [1]])
REDUCTIONS = ("mean", "sum", "none")

case("Linear", (7, 2), SIGNALS, bias=BOTH)
case("Embedding", (4, 2), [np.array([[0, 3, 3], [1, 0, 2]])], padding_idx=(None, 0, -1))
case("Identity", (), SIGNALS)
case("Flatten", (), IMAGES, start_dim=(0, 1), end_dim=(-1, 2))
case("Unflatten", (1, (2, -1)), IMAGES)
for n, inputs in ((1, SIGNALS), (2, IMAGES)):
    case(
        f"Conv{n}d",
        (4, 6, 3),
        inputs,
        stride=(1, 2),
        padding=(0, 2),
        dilation=(1, 2),
        groups=(1, 2),
        bias=BOTH,
    )
    case(
        f"Conv{n}d",
        (4, 6, 4),
        inputs,
        padding=("same", "valid", 1),
        padding_mode=("zeros", "reflect", "replicate", "circular"),
    )
    case(
        f"ConvTranspose{n}d",
        (4, 6, 3, 2),
        inputs,
        padding=(0, 1),
        output_padding=(0, 1),
        groups=(1, 2),
        dilation=(1, 2),
        bias=BOTH,
    )
    case(
        f"MaxPool{n}d",
        (3,),
        inputs,
        stride=(None, 2),
        padding=(0, 1),
        dilation=(1, 2),
        ceil_mode=BOTH,
        return_indices=BOTH,
    )
    case(
        f"AvgPool{n}d",
        (3,),
        inputs,
        stride=(None, 2),
        padding=(0, 1),
        ceil_mode=BOTH,
        count_include_pad=BOTH,
    )
    for kind in ("Avg", "Max"):
        case(f"Adaptive{kind}Pool{n}d", (), inputs, output_size=(1, 3, 9))
    case(
        f"BatchNorm{n}d", (4,), inputs, momentum=(0.3, None), affine=BOTH, track_running_stats=BOTH
    )
case("Conv2d", (8, 8, 3), [x(2, 8, 6, 5)], groups=(8,), stride=(1, 2), padding=(0, 1))
case("ConvTranspose2d", (8, 8, 3), [x(2, 8, 3, 4)], groups=(8,), stride=(1, 2))
case("ConvTranspose2d", (4, 2, 3, 2), IMAGES, {"output_size": (16, 13)})
case("AvgPool2d", (2,), IMAGES, divisor_override=(3,))
case("AdaptiveAvgPool2d", ((None, 2),), IMAGES)
case(
    "Upsample",
    (),
    IMAGES,
    scale_factor=(2, 1.7, (0.5, 3)),
    mode=("nearest", "nearest-exact", "area", "bilinear", "bicubic"),
    recompute_scale_factor=(None, True),
)
case("Upsample", ((9, 4),), IMAGES, mode=("bilinear", "bicubic"), align_corners=BOTH)
case("PixelShuffle", (2,), IMAGES)
case("ZeroPad2d", (), IMAGES, padding=(1, (1, 0, 2, 3)))
case("ReflectionPad2d", (), IMAGES, padding=(1, (1, 0, 2, 3)))
case("CosineSimilarity", (), [STEPS, MEMORY], dim=(0, -1))
case("LazyLinear", (2,), SIGNALS, bias=BOTH)
for n, inputs in ((1, SIGNALS), (2, IMAGES)):
    case(f"LazyConv{n}d", (6, 3), inputs, groups=(1, 2))
    case(f"LazyBatchNorm{n}d", (), inputs, affine=BOTH)
case("Upsample", (9,), SIGNALS, mode=("linear", "nearest", "area"))
case("Upsample", (3,), [x(1, 2, 2, 4, 5)], mode=("trilinear",))
case("InstanceNorm2d", (4,), IMAGES, affine=BOTH, track_running_stats=BOTH)
case("InstanceNorm2d", (4,), [x(4, 3, 3)])
case("GroupNorm", (2, 4), IMAGES, affine=BOTH)
case("LayerNorm", (), IMAGES, normalized_shape=(6, (7, 6)), elementwise_affine=BOTH, bias=BOTH)
case("RMSNorm", (), IMAGES, normalized_shape=(6, (7, 6)), eps=(None, 0.1), elementwise_affine=BOTH)
for name in ("RNN", "GRU", "LSTM"):
    case(name, (4, 5), [STEPS], num_layers=(1, 3), bias=BOTH, batch_first=BOTH, bidirectional=BOTH)
    case(name, (4, 5), [x(3, 4)], batch_first=BOTH, bidirectional=BOTH)
    for inputs in ([x(3, 4)], [x(4)]):
        case(name + "Cell", (4, 5), inputs, bias=BOTH)
case("RNN", (4, 5, 2), [STEPS, x(4, 3, 5)], nonlinearity=("relu",), bidirectional=(True,))
case("RNNCell", (4, 5), [x(3, 4), x(3, 5)], nonlinearity=("relu",))
case("GRUCell", (4, 5), [x(4), x(5)])
for call in [
    {},
    {"need_weights": False},
    {"average_attn_weights": False},
    {"attn_mask": LATER, "key_padding_mask": PADDING},
    {"attn_mask": x(6, 3, 3), "need_weights": False},
    {"key_padding_mask": x(3, 3)},
]:
    case(
        "MultiheadAttention",
        (4, 2),
        [STEPS, MEMORY, MEMORY],
        call,
        bias=BOTH,
        add_bias_kv=BOTH,
        add_zero_attn=BOTH,
        batch_first=BOTH,
    )
case(
    "MultiheadAttention",
    (4, 2),
    [x(3, 4), x(5, 2), x(5, 6)],
    {"key_padding_mask": np.arange(5) > 2},
    kdim=(2,),
    vdim=(6,),
)
BLOCK = {"activation": ("relu", "gelu"), "batch_first": BOTH, "norm_first": BOTH, "bias": BOTH}
case("TransformerEncoderLayer", (4, 2, 8, 0.0), [STEPS, LATER, PADDING], **BLOCK)
case(
    "TransformerDecoderLayer",
    (4, 2, 8, 0.0),
    [STEPS, MEMORY, LATER, None, PADDING, PADDING],
    {"tgt_is_causal": True},
    **BLOCK,
)
case(
    "Transformer",
    (4, 2, 2, 2, 8, 0.0),
    [MEMORY, STEPS],
    {"tgt_mask": LATER, "src_key_padding_mask": PADDING, "memory_key_padding_mask": PADDING},
    **BLOCK,
)
for name in [
    "ReLU",
    "ReLU6",
    "SELU",
    "SiLU",
    "Mish",
    "Hardswish",
    "Hardsigmoid",
    "Hardtanh",
    "Sigmoid",
    "LogSigmoid",
    "Tanh",
]:
    case(name, (), SIGNALS)
for name in ("LeakyReLU", "ELU", "CELU", "Softplus"):
    case(name, (0.3,), SIGNALS)
for name in ("Softmax", "LogSoftmax", "GLU"):
    case(name, (1,), SIGNALS)
case("Softplus", (2, 1), SIGNALS)
case("GELU", (), SIGNALS, approximate=("none", "tanh"))
case("PReLU", (), SIGNALS, num_parameters=(1, 4))
for name in ("Dropout", "Dropout2d"):
    case(name, (), IMAGES, p=(0.0, 1.0))

PAIR, CHANCES, WEIGHTS = (
    [x(3, 4), x(3, 4)],
    rng.uniform(0.1, 0.9, (2, 3, 4)),
    (None, rng.uniform(1, 2, 4)),
)
case("MSELoss", (), PAIR, reduction=REDUCTIONS)
case("L1Loss", (), PAIR, reduction=REDUCTIONS)
case("SmoothL1Loss", (), PAIR, reduction=REDUCTIONS, beta=(0.0, 0.7))
case("HuberLoss", (), PAIR, reduction=REDUCTIONS, delta=(0.7,))
LABELLED = [x(3, 4, 2), np.array([[0, 3], [1, 1], [2, 3]])]
case("NLLLoss", (), LABELLED, weight=WEIGHTS, ignore_index=(-100, 1), reduction=REDUCTIONS)
case(
    "CrossEntropyLoss",
    (),
    LABELLED,
    weight=WEIGHTS,
    ignore_index=(-100, 1),
    reduction=REDUCTIONS,
    label_smoothing=(0.0, 0.2),
)
case(
    "CrossEntropyLoss",
    (),
    [x(3, 4), CHANCES[0]],
    weight=WEIGHTS,
    reduction=REDUCTIONS,
    label_smoothing=(0.0, 0.2),
)
case("BCELoss", (), list(CHANCES), weight=WEIGHTS, reduction=REDUCTIONS)
case(
    "BCEWithLogitsLoss",
    (),
    [x(3, 4), CHANCES[0]],
    weight=WEIGHTS,
    pos_weight=WEIGHTS,
    reduction=REDUCTIONS,
)
case("KLDivLoss", (), [x(3, 4), CHANCES[0]], reduction=(*REDUCTIONS, "batchmean"), log_target=BOTH)
case("CosineEmbeddingLoss", (-0.5,), [*PAIR, np.array([1, -1, -1])], reduction=REDUCTIONS)
case(
    "TripletMarginLoss",
    (),
    [*PAIR, x(3, 4)],
    margin=(0.5,),
    p=(1, 2),
    swap=BOTH,
    reduction=REDUCTIONS,
)


def flat(result):
    if isinstance(result, tuple):
        return [y for item in result for y in flat(item)]
    return [] if result is None else [result]


def build(t, name, args, options):
    options = {k: t.tensor(v) if isinstance(v, np.ndarray) else v for k, v in options.items()}
    return getattr(t.nn, name)(*args, **options)


def run(t, layer, inputs, call):
    """The outputs, the gradients and the buffers, in training twice and then in evaluation."""
    found = []
    for training in (True, True, False):
        leaves, values = tensors(t, [*inputs, *call.values()])
        outputs = flat(
            layer.train(training)(
                *values[: len(inputs)], **dict(zip(call, values[len(inputs) :], strict=True))
            )
        )
        found += [*outputs, *pull_back(t, outputs, [*leaves, *layer.parameters()], seed=1)]
        found += [buffer.clone() for buffer in layer.buffers()]
    return found


@pytest.mark.parametrize(("name", "args", "options", "inputs", "call"), CASES)
def test_layers(name, args, options, inputs, call):
    ours = build(minitorch, name, args, options).double()
    with warnings.catch_warnings(action="ignore"):  # PyTorch's, about its own fast paths
        theirs = build(torch, name, args, options).double()
        if name.startswith("Lazy"):  # the first call makes the weights
            theirs(torch.tensor(inputs[0]))
            ours(minitorch.tensor(inputs[0]))
        for p in theirs.parameters():
            torch.nn.init.uniform_(p, -1, 1)
        assert list(ours.state_dict()) == list(theirs.state_dict())
        ours.load_state_dict(
            {k: minitorch.tensor(to_numpy(v)) for k, v in theirs.state_dict().items()}
        )
        expected = run(torch, theirs, inputs, call)
    assert_same(run(minitorch, ours, inputs, call), expected, 1e-7)


def test_every_layer_has_a_case():
    layers = {name for name, item in vars(minitorch.nn).items() if isinstance(item, type)}
    holders = {"Module", "Parameter", "Sequential", "ModuleList", "ModuleDict", "ParameterList"}
    within_transformer = {"TransformerEncoder", "TransformerDecoder"}
    assert layers - {each.values[0] for each in CASES} == holders | within_transformer


@pytest.mark.parametrize(
    ("name", "args"),
    [
        ("Linear", (300, 400)),
        ("Conv2d", (20, 400, 3)),
        ("ConvTranspose2d", (20, 400, 3)),
        ("Embedding", (50, 50)),
        ("LSTM", (20, 100)),
        ("GRUCell", (20, 150)),
        ("PReLU", ()),
        ("BatchNorm1d", (3,)),
        ("LayerNorm", (3,)),
        ("MultiheadAttention", (400, 2, 0.0, True, True)),
        ("Transformer", (400, 2, 1, 1, 400)),
    ],
)
def test_initial_distributions(name, args):
    torch.manual_seed(0)
    with warnings.catch_warnings(action="ignore"):
        ours, theirs = (build(t, name, args, {}).state_dict() for t in (minitorch, torch))
    for key in theirs:
        a, b = (np.quantile(to_numpy(each[key]), [0.1, 0.5, 0.9]) for each in (ours, theirs))
        np.testing.assert_allclose(a, b, atol=0.15 * (b[2] - b[0]), err_msg=key)


@pytest.mark.parametrize("name", ["RNN", "GRU", "LSTM"])
@pytest.mark.parametrize("lengths", [[4, 2, 1], [2, 4, 3]])
def test_packed_sequences(name, lengths):
    theirs, ours = (
        getattr(t.nn, name)(2, 3, 2, batch_first=True, bidirectional=True).double()
        for t in (torch, minitorch)
    )
    ours.load_state_dict({k: minitorch.tensor(to_numpy(v)) for k, v in theirs.state_dict().items()})
    inputs, found = [x(3, 5, 2), x(4, 3, 3)], []
    for t, layer in ((minitorch, ours), (torch, theirs)):
        leaves, (steps, h) = tensors(t, inputs)
        packed = t.nn.utils.rnn.pack_padded_sequence(steps, lengths, True, lengths[0] == 4)
        out, last = layer(packed, (h, h) if name == "LSTM" else h)
        outputs = [
            out.data,
            out.batch_sizes,
            *t.nn.utils.rnn.pad_packed_sequence(out, True, 7, 6),
            *flat(last),
        ]
        found.append([*outputs, *pull_back(t, outputs, [*leaves, *layer.parameters()], seed=1)])
    assert_same(*found, 1e-10)
