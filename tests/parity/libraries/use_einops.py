import torch
from einops import einsum, rearrange, reduce, repeat
from einops.layers.torch import Rearrange

x = torch.arange(24.0).reshape(2, 3, 4).requires_grad_()
y = reduce(repeat(rearrange(x, "b c w -> b w c"), "b w c -> b w c 2"), "b w c k -> b c", "max")
einsum(y, y, "b c, b c ->").backward()
print(y.tolist(), x.grad.tolist(), Rearrange("b c w -> b (w c)")(x).tolist())
