import copy

import numpy as np
import torch
import torchmetrics as tm
from torchmetrics import functional

random = np.random.default_rng(0)
scores = torch.tensor(random.normal(size=(24, 3)), dtype=torch.float32)
classes = torch.tensor(random.integers(3, size=24))
images = torch.tensor(random.uniform(size=(2, 24, 1, 12, 12)), dtype=torch.float32)


def show(name, value):
    print(name, np.round(value.double().numpy(), 4).tolist())


def stream(metric, predictions, targets):
    metric = copy.deepcopy(metric).to("cpu")
    show("batch", metric(predictions[:12], targets[:12]))
    metric.update(predictions[12:], targets[12:])
    show(type(metric).__name__, metric.compute())
    metric.reset()


three = {"task": "multiclass", "num_classes": 3}
for kind in (
    tm.Accuracy, tm.AUROC, tm.AveragePrecision, tm.CalibrationError, tm.CohenKappa,
    tm.ConfusionMatrix, tm.F1Score, tm.JaccardIndex, tm.MatthewsCorrCoef, tm.Precision, tm.Recall,
):  # fmt: skip
    stream(kind(**three), scores, classes)
    stream(kind(task="binary"), scores[:, 0], classes % 2)
stream(tm.Accuracy(**three, top_k=2), scores, classes)
stream(tm.F1Score("multilabel", num_labels=3, average="macro"), scores, (scores.flip(0) > 0).long())
for kind in (
    tm.MeanAbsoluteError, tm.MeanSquaredError, tm.PearsonCorrCoef, tm.R2Score, tm.SpearmanCorrCoef,
):  # fmt: skip
    stream(kind(), scores[:, 0], scores[:, 1])
stream(tm.MeanMetric(), scores[:, 0], scores[:, 1].abs())
stream(tm.image.PeakSignalNoiseRatio(data_range=1.0), *images)
stream(tm.image.StructuralSimilarityIndexMeasure(data_range=1.0), *images)
stream(tm.text.Perplexity(), scores[:, None], classes[:, None])
show("function", functional.accuracy(scores, classes, **three))

both = tm.MetricCollection([tm.Accuracy(**three), tm.F1Score(**three, average="macro")])
both = both.clone(prefix="val_")
both.update(scores, classes)
for name, value in both.compute().items():
    show(name, value)

model = torch.nn.ModuleDict({"layer": torch.nn.Linear(1, 1), "error": tm.MeanSquaredError()}).half()
print(list(model.state_dict()), model.error.sum_squared_error.element_size())
print(model.error.set_dtype(torch.float64).sum_squared_error.element_size())
model.error.persistent(True)
print(list(model.error.state_dict()))
