"""Train an LSTM to continue a text, one character at a time.

    python examples/char_lstm.py --data tinyshakespeare.txt

Any plain text will do; its last tenth is kept for validation. A megabyte of Shakespeare, gathered
by Karpathy for char-rnn, is at

    https://raw.githubusercontent.com/karpathy/char-rnn/master/data/tinyshakespeare/input.txt
"""

import argparse
from pathlib import Path

from tqdm import tqdm

import minitorch
from minitorch import Tensor, nn
from minitorch.nn import functional as F
from minitorch.text import CharTokenizer, read_text, sample

State = tuple[Tensor, Tensor] | None  # the LSTM's (h, c); None at the start of a text


class CharLSTM(nn.Module):
    """Ids (B, T) become scores for the character after each: (B, T, vocabulary)."""

    def __init__(self, vocabulary: int, hidden: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(vocabulary, 64)
        self.lstm = nn.LSTM(64, hidden, batch_first=True)
        self.head = nn.Linear(hidden, vocabulary)

    def forward(self, ids: Tensor, state: State) -> tuple[Tensor, State]:
        x, (h, c) = self.lstm(self.embedding(ids), state)  # (B, T, hidden)
        return self.head(x), (h.detach(), c.detach())  # the memory goes on; its gradient stops


def batches(ids: Tensor, rows: int, length: int) -> list[tuple[Tensor, Tensor]]:
    """Inputs and targets, (rows, length). Each row goes on where it ended in the batch before."""
    streams = ids[: len(ids) // rows * rows].view(rows, -1)
    inputs, targets = streams[:, :-1], streams[:, 1:]
    return list(zip(inputs.split(length, dim=1), targets.split(length, dim=1), strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--data", type=Path, default="tinyshakespeare.txt", help="a text file")
    parser.add_argument("--hidden", type=int, default=256, help="the size of the LSTM's state")
    parser.add_argument("--length", type=int, default=64, help="how far back gradients reach")
    parser.add_argument("--epochs", type=int, default=2)
    parser.add_argument("--batch-size", type=int, default=32)
    parser.add_argument("--lr", type=float, default=1e-2, help="the first learning rate")
    parser.add_argument("--prompt", help="what the sample starts with; by default, as the text")
    parser.add_argument("--tokens", type=int, default=300, help="how many characters to sample")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--device", default="cpu", help="cpu, cuda or cuda:N")
    args = parser.parse_args()
    for name in ("hidden", "length", "epochs", "batch_size", "lr", "tokens"):
        if getattr(args, name) <= 0:
            parser.error(f"--{name.replace('_', '-')} must be positive")

    try:
        text = read_text(args.data)
    except (OSError, ValueError) as error:
        raise SystemExit(f"{error}. --help says where to get a text.") from None
    if len(text) < (least := 20 * args.batch_size):
        raise SystemExit(f"{args.data} has {len(text)} characters; it needs {least}.")
    prompt = args.prompt or text[0]
    if unknown := set(prompt) - set(text):
        parser.error(f"--prompt has {min(unknown)!r}, which is nowhere in {args.data}")

    minitorch.manual_seed(args.seed)
    tokenizer = CharTokenizer(text)
    ids, cut = tokenizer.encode(text, device=args.device), len(text) * 9 // 10
    train = batches(ids[:cut], args.batch_size, args.length)
    validation = batches(ids[cut:], args.batch_size, args.length)
    model = CharLSTM(len(tokenizer), args.hidden).to(args.device)
    optimizer = minitorch.optim.Adam(model.parameters(), args.lr)
    schedule = minitorch.optim.lr_scheduler.CosineAnnealingLR(optimizer, args.epochs * len(train))

    for epoch in range(1, args.epochs + 1):
        state = None
        bar = tqdm(train, desc=f"epoch {epoch}/{args.epochs}", unit="batch")
        for inputs, targets in bar:
            scores, state = model(inputs, state)
            loss = F.cross_entropy(scores.flatten(0, 1), targets.flatten())
            optimizer.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
            schedule.step()
            bar.set_postfix_str(f"loss {loss.item():.4f}", refresh=False)

    model.eval()
    with minitorch.no_grad():
        new, state, written = tokenizer.encode(prompt, device=args.device), None, prompt
        for _ in range(args.tokens):
            scores, state = model(new.unsqueeze(0), state)  # the state stands for all before `new`
            new = sample(scores[:, -1], temperature=0.8)
            written += tokenizer.decode(new)
        print(written, end="\n\n")

        mean, state = minitorch.metrics.Mean(), None
        for inputs, targets in validation:
            scores, state = model(inputs, state)
            mean.update(F.cross_entropy(scores.flatten(0, 1), targets.flatten()), targets.numel())
    print(f"validation loss: {mean.compute():.4f}")


if __name__ == "__main__":
    main()
