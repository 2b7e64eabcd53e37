import torch
from torch import nn
from torchinfo import summary


class Reader(nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.lstm = nn.Embedding(10, 4), nn.LSTM(4, 6, batch_first=True)
        self.heads = nn.ModuleList([nn.Linear(6, 2), nn.Linear(6, 2).requires_grad_(False)])

    def forward(self, ids):
        states, _ = self.lstm(self.words(ids))
        return sum(head(states) for head in self.heads)


cnn = nn.Sequential(
    nn.Conv2d(1, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten(),
    nn.LazyLinear(3),
)  # fmt: skip
columns = ["input_size", "output_size", "num_params", "kernel_size", "mult_adds", "trainable"]
print(summary(cnn, verbose=0).total_params)  # the lazy layer has none yet
cnn(torch.ones(2, 1, 8, 8))
summary(cnn, input_size=(400, 1, 8, 8), col_names=columns, verbose=1)
print(summary(Reader(), input_data=torch.zeros(2, 5, dtype=torch.long), verbose=0).summary_list)
print(summary(Reader(), (2, 5), dtypes=[torch.long], verbose=0).total_mult_adds)
