import math

import pytest

from minitorch import metrics, tensor

PRED, TARGET = [0, 0, 1, 1, 1, 4, 0], [0, 1, 1, 1, 0, 1, 3]  # class 2 never comes up


@pytest.fixture
def pair(device):
    return tensor(PRED, device=device), tensor(TARGET, device=device)


def plain(x):
    return x if type(x) is float else x.flatten().tolist()


def test_accuracy_takes_integers_bools_and_whole_floats(pair):
    pred, target = pair
    assert metrics.accuracy(pred, target) == metrics.accuracy(pred.float(), target.byte()) == 3 / 7
    assert metrics.accuracy(pred > 0, (target > 0).float()) == 4 / 7


def test_accuracy_from_logits(device):
    logits = tensor([[2.0, 1, 0], [0, -math.inf, 1]], device=device, requires_grad=True)
    target = tensor([0, 1], device=device)
    assert metrics.accuracy_from_logits(logits, target) == 0.5
    assert metrics.accuracy_from_logits(logits.t()[None], target[None]) == 0.5
    assert metrics.accuracy_from_logits(logits[:, 2], target) == 1
    assert metrics.accuracy_from_logits(logits[:, :1], target[:, None].float()) == 0


def test_top_k_with_ties_and_nan(device):
    logits = tensor([[3.0, 2, 1], [3, 2, 1], [1, 1, 1], [math.nan, 0, 0]], device=device)
    target = tensor([0, 1, 0, 0], device=device)
    found = [metrics.top_k_accuracy(logits, target, k) for k in (1, 2, 3, 9)]
    assert found == [0.25, 0.5, 0.75, 0.75]


def test_confusion_matrix_has_a_row_for_each_true_class(pair):
    matrix = metrics.confusion_matrix(*pair)
    assert matrix.tolist() == [[1, 1, 0, 0], [1, 2, 0, 1], [1, 0, 0, 0], [0, 0, 0, 0]]
    assert matrix.device == pair[0].device
    assert metrics.confusion_matrix(*pair, num_classes=6).sum(1).tolist() == [2, 4, 0, 1, 0, 0]


@pytest.mark.parametrize(
    ("function", "first", "second"),
    [(metrics.precision, 1 / 3, 2 / 3), (metrics.recall, 1 / 2, 2 / 4), (metrics.f1, 2 / 5, 4 / 7)],
)
def test_averages(function, first, second, pair):
    assert function(*pair, None).tolist() == pytest.approx([first, second, 0, 0])
    assert function(*pair) == pytest.approx((first + second) / 4)
    assert function(*pair, num_classes=6) == pytest.approx((first + second) / 6)
    assert function(*pair, "weighted") == pytest.approx((2 * first + 4 * second) / 7)
    assert function(*pair, "micro") == pytest.approx(3 / 7)
    assert function(pair[0] == 1, pair[1] == 1, "binary") == pytest.approx(second)
    assert function(pair[0] * 0, pair[1] * 0, "binary") == 0


@pytest.mark.parametrize(
    ("make", "function", "options"),
    [
        (metrics.Accuracy, metrics.accuracy, {}),
        (metrics.ConfusionMatrix, metrics.confusion_matrix, dict(num_classes=5)),
        (metrics.Precision, metrics.precision, dict(average=None)),
        (metrics.Recall, metrics.recall, dict(num_classes=6)),
        (metrics.F1, metrics.f1, dict(average="weighted")),
    ],
)
def test_uneven_batches_give_the_result_for_the_whole(make, function, options, pair):
    metric = make(**options)
    for _ in range(2):
        with pytest.raises(RuntimeError, match="update"):
            metric.compute()
        for batch in zip(*(x.split([2, 4, 1]) for x in pair), strict=True):
            metric.update(*batch)
        assert plain(metric.compute()) == pytest.approx(plain(function(*pair, **options)))
        metric.reset()


def test_streaming_top_k(device):
    metric, logits = metrics.TopKAccuracy(2), tensor([[3.0, 2, 1]] * 3, device=device)
    metric.update(logits, tensor([0, 1, 2], device=device))
    metric.update(logits[:1], tensor([1], device=device))
    assert metric.compute() == 0.75


@pytest.mark.parametrize(
    ("metric", "expected"),
    [(metrics.Mean(), (3 * 2 + 6) / 4), (metrics.MovingAverage(0.5), (1.5 * 2 + 6) / 2.5)],
)
def test_means(metric, expected, device):
    metric.reset()
    metric.update(tensor(2.0, device=device, requires_grad=True), weight=3)
    assert metric.compute() == 2
    metric.update(math.nan, weight=0)
    metric.update(6)
    assert metric.compute() == expected


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda p, t: metrics.accuracy(p[:, None], t), "same shape"),
        (lambda p, t: metrics.accuracy(p / 3, t), "not scores"),
        (lambda p, t: metrics.accuracy(p[:0], t[:0]), "no samples"),
        (lambda p, t: metrics.f1(p, t - 100), "negative class"),
        (lambda p, t: metrics.f1(p, t, "binary"), "classes 0 and 1"),
        (lambda p, t: metrics.f1(p, t, "mean"), "'macro'"),
        (lambda p, t: metrics.confusion_matrix(p, t, 4), "pred class 4"),
        (lambda p, t: metrics.accuracy_from_logits(p.float(), t), "target class 3"),
        (lambda p, t: metrics.top_k_accuracy(p.float(), t), r"\(N, C, \.\.\.\)"),
        (lambda p, t: metrics.top_k_accuracy(p.float(), t, 0), "at least 1"),
        (lambda p, t: metrics.F1("mean"), "'macro'"),
        (lambda p, t: metrics.Mean().update(1, -1), "negative"),
        (lambda p, t: metrics.MovingAverage(2), "decay"),
    ],
)
def test_bad_input(call, message, pair):
    with pytest.raises(ValueError, match=message):
        call(*pair)
