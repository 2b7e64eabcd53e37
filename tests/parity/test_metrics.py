import numpy as np
import pytest
from sklearn import metrics as reference

from minitorch import metrics, tensor

pytestmark = pytest.mark.parametrize("seed", range(10))


@pytest.mark.parametrize("average", ["macro", "micro", "weighted", "binary", None])
@pytest.mark.parametrize("name", ["precision", "recall", "f1"])
@pytest.mark.parametrize("all_classes", [False, True])
def test_scores(name, average, all_classes, seed):
    classes = 2 if average == "binary" else 9
    pred, target = np.random.default_rng(seed).integers(classes, size=(2, 1 + seed**2))
    ours = getattr(metrics, name)(
        tensor(pred), tensor(target), average, classes if all_classes else None
    )
    theirs = getattr(reference, f"{name}_score")(
        target,
        pred,
        average=average,
        labels=range(classes) if all_classes else None,
        zero_division=0,
    )
    np.testing.assert_allclose(ours if average else ours.tolist(), theirs, rtol=1e-12)


def test_accuracies_and_the_confusion_matrix(seed):
    rng = np.random.default_rng(seed)
    logits, target = rng.integers(4, size=(12, 9)).astype(float), rng.integers(9, size=12)
    pred = logits.argmax(1)
    expected = reference.accuracy_score(target, pred)
    assert metrics.accuracy(tensor(pred), tensor(target)) == expected
    assert metrics.accuracy_from_logits(tensor(logits), tensor(target)) == expected
    for k in (1, 3, 8):
        expected = reference.top_k_accuracy_score(target, logits, k=k, labels=range(9))
        assert metrics.top_k_accuracy(tensor(logits), tensor(target), k) == expected
    for count, labels in [(None, None), (11, range(11))]:
        matrix = metrics.confusion_matrix(tensor(pred), tensor(target), count)
        assert matrix.tolist() == reference.confusion_matrix(target, pred, labels=labels).tolist()
