from minitorch.nn.utils import rnn as rnn
