"""Train a small GPT to continue a text, one character at a time.

    python examples/gpt.py --data tinyshakespeare.txt

Any plain text will do; its last tenth is kept for validation. A megabyte of Shakespeare, gathered
by Karpathy for char-rnn, is at

    https://raw.githubusercontent.com/karpathy/char-rnn/master/data/tinyshakespeare/input.txt
"""

import argparse
import math
from pathlib import Path

from tqdm import trange

import minitorch
from minitorch import Tensor, nn
from minitorch.nn import functional as F
from minitorch.text import CharTokenizer, generate, read_text


class SelfAttention(nn.Module):
    """Each position gathers from itself and those before it, in several heads at once."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.qkv = nn.Linear(width, 3 * width, bias=False)
        self.out = nn.Linear(width, width, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        B, T, C = x.shape  # batch, time, channels
        qkv = self.qkv(x).view(B, T, 3, self.heads, C // self.heads)
        q, k, v = qkv.permute(2, 0, 3, 1, 4)  # each (B, heads, T, C / heads)
        y = F.scaled_dot_product_attention(q, k, v, is_causal=True)
        return self.out(y.transpose(1, 2).reshape(B, T, C))


class Block(nn.Module):
    """Attention mixes the positions, and the MLP works on each alone. Both add to their input."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.attention = nn.Sequential(nn.LayerNorm(width), SelfAttention(width, heads))
        self.mlp = nn.Sequential(
            nn.LayerNorm(width),
            nn.Linear(width, 4 * width, bias=False),
            nn.GELU(),
            nn.Linear(4 * width, width, bias=False),
        )

    def forward(self, x: Tensor) -> Tensor:
        x = x + self.attention(x)
        return x + self.mlp(x)


class GPT(nn.Module):
    """Ids (B, T) become scores for the character after each: (B, T, vocabulary)."""

    def __init__(self, vocabulary: int, context: int, width: int, layers: int, heads: int) -> None:
        super().__init__()
        self.tokens = nn.Embedding(vocabulary, width)
        self.positions = nn.Embedding(context, width)
        self.blocks = nn.Sequential(*[Block(width, heads) for _ in range(layers)])
        self.norm = nn.LayerNorm(width)
        for table in (self.tokens, self.positions):
            nn.init.normal_(table.weight, std=0.05)  # small, so that the first guesses are even

    def forward(self, ids: Tensor) -> Tensor:
        x = self.tokens(ids) + self.positions.weight[: ids.shape[1]]  # (B, T, C)
        return F.linear(self.norm(self.blocks(x)), self.tokens.weight)  # one table, in and out


def loss_on(model: GPT, windows: Tensor) -> Tensor:
    """In windows (B, T + 1), each character is the target of the one before it."""
    return F.cross_entropy(model(windows[:, :-1]).flatten(0, 1), windows[:, 1:].flatten())


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--data", type=Path, default="tinyshakespeare.txt", help="a text file")
    parser.add_argument("--layers", type=int, default=4)
    parser.add_argument("--heads", type=int, default=4)
    parser.add_argument("--width", type=int, default=128)
    parser.add_argument("--context", type=int, default=64, help="how many characters it sees")
    parser.add_argument("--steps", type=int, default=2000)
    parser.add_argument("--batch-size", type=int, default=12)
    parser.add_argument("--lr", type=float, default=2e-3, help="the highest learning rate")
    parser.add_argument("--prompt", help="what the sample starts with; by default, as the text")
    parser.add_argument("--tokens", type=int, default=300, help="how many characters to sample")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--precision", choices=["float32", "bfloat16"], default="float32")
    parser.add_argument("--device", default="cpu", help="cpu, cuda or cuda:N")
    args = parser.parse_args()
    for name in ("layers", "heads", "width", "context", "steps", "batch_size", "lr", "tokens"):
        if getattr(args, name) <= 0:
            parser.error(f"--{name.replace('_', '-')} must be positive")
    if args.width % args.heads:
        parser.error(f"--width {args.width} must be a multiple of --heads {args.heads}")

    try:
        text = read_text(args.data)
    except (OSError, ValueError) as error:
        raise SystemExit(f"{error}. --help says where to get a text.") from None
    window, cut = args.context + 1, len(text) * 9 // 10
    if len(text) - cut < window:
        raise SystemExit(f"{args.data} has {len(text)} characters; it needs {10 * window}.")
    prompt = args.prompt or text[0]
    if len(prompt) > args.context:
        parser.error(f"--prompt has {len(prompt)} characters, but --context is {args.context}")
    if unknown := set(prompt) - set(text):
        parser.error(f"--prompt has {min(unknown)!r}, which is nowhere in {args.data}")

    minitorch.manual_seed(args.seed)
    tokenizer = CharTokenizer(text)
    ids = tokenizer.encode(text)
    train, validation = ids[:cut], ids[cut:]
    model = GPT(len(tokenizer), args.context, args.width, args.layers, args.heads)
    model.to(device := minitorch.device(args.device))
    optimizer = minitorch.optim.AdamW(model.parameters(), args.lr, betas=(0.9, 0.99))

    def rate(step: int) -> float:
        """Warm up for the first twentieth of the steps, and fall along a cosine throughout."""
        done = (step + 1) / args.steps
        return min(1, 20 * done) * (0.55 + 0.45 * math.cos(math.pi * done))

    schedule = minitorch.optim.lr_scheduler.LambdaLR(optimizer, rate)
    bar = trange(args.steps, desc="training", unit="step")
    for _ in bar:
        starts = minitorch.randint(len(train) - args.context, (args.batch_size, 1))
        with minitorch.autocast(device.type, minitorch.bfloat16, args.precision == "bfloat16"):
            loss = loss_on(model, train[starts + minitorch.arange(window)].to(device))
        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        schedule.step()
        bar.set_postfix_str(f"loss {loss.item():.4f}", refresh=False)

    model.eval()
    start = tokenizer.encode(prompt, device=args.device)
    new = generate(lambda ids: model(ids[:, -args.context :]), start, args.tokens, temperature=0.8)
    print(prompt + tokenizer.decode(new), end="\n\n")

    with minitorch.no_grad():
        windows = validation[: len(validation) // window * window].view(-1, window).to(args.device)
        total = sum(loss_on(model, batch).item() * len(batch) for batch in windows.split(32))
    print(f"validation loss: {total / len(windows):.4f}")


if __name__ == "__main__":
    main()
