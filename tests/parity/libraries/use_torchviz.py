import re

import torch
from torchviz import make_dot

w, b = torch.ones(2, 3, requires_grad=True), torch.ones(3, requires_grad=True)
graph = make_dot((w * b).softmax(1).sum(0)[None], params={"w": w, "b": b}).source
labels = re.findall(r'label=("[^"]*"|\w+)', graph)
print(graph.count("->"), sorted(label for label in labels if "Backward" not in label))
print("MulBackward0" in labels, "SoftmaxBackward0" in labels)
