import torch
from safetensors import safe_open
from safetensors.torch import load, load_file, load_model, save, save_file, save_model
from torch import nn

kinds = [torch.float32, torch.float16, torch.bfloat16, torch.float64, torch.int64, torch.uint8]
tensors = {f"t{i}": torch.arange(6).reshape(2, 3).to(kind) for i, kind in enumerate(kinds)}
tensors |= {"flag": torch.tensor(True), "none": torch.zeros(0, 3)}
image = torch.arange(18.0).reshape(1, 2, 3, 3)
tensors["conv"] = nn.functional.conv2d(image, torch.arange(16.0).reshape(2, 2, 2, 2))
print(save(tensors).hex())

save_file(tensors, "a.safetensors", metadata={"by": "me"})
for loaded in load_file("a.safetensors"), load(save(tensors)):
    print({name: (str(x.dtype).split(".")[1], x.tolist()) for name, x in sorted(loaded.items())})
    loaded["t0"] += 1  # which must not reach the file
with safe_open("a.safetensors", framework="pt") as file:
    print(file.metadata(), file.get_tensor("t0").tolist(), file.get_slice("t4")[:, 1:].tolist())


def tied():
    model = nn.Sequential(nn.Embedding(4, 2), nn.Linear(2, 4))
    model[1].weight = model[0].weight
    return model


first, second = tied(), tied()
try:
    save_file(first.state_dict(), "b.safetensors")
except RuntimeError as error:
    print("share memory" in str(error))
save_model(first, "b.safetensors")
load_model(second, "b.safetensors")
print(sorted(load_file("b.safetensors")), second[1].weight.equal(first[0].weight))
