"""Train a network to sort texts into classes, from the mean of their words' embeddings.

    python examples/text_classifier.py --data SMSSpamCollection --predict "You have won a prize"

The file has no header, and one text on each line: its label, a tab, and the text. A random fifth
is kept for testing. The SMS Spam Collection, by Almeida and Gómez Hidalgo, has this form. Unzip

    https://archive.ics.uci.edu/static/public/228/sms+spam+collection.zip
"""

import argparse
import re
import unicodedata
from collections import Counter
from pathlib import Path

from tqdm import tqdm

import minitorch
from minitorch import Tensor, nn
from minitorch.text import read_text
from minitorch.utils.data import DataLoader, random_split

PADDING, UNKNOWN = 0, 1  # the ids that stand for no word, and for a word that is not known


def read_labelled(path: Path) -> list[tuple[str, str]]:
    """The (label, text) of each line that is not blank."""
    try:
        lines = unicodedata.normalize("NFC", read_text(path)).split("\n")
    except (OSError, ValueError) as error:
        raise SystemExit(f"{error}. --help says where to get data.") from None
    rows = []
    for number, line in enumerate(lines, 1):
        label, _, text = (part.strip() for part in line.partition("\t"))
        if label and text:
            rows.append((label, text))
        elif label or text:
            raise SystemExit(f"line {number} of {path} must have a label, a tab and a text.")
    counts = Counter(label for label, _ in rows)
    if len(rows) < 5 or len(counts) < 2:
        raise SystemExit(f"{path} must have at least 5 texts and 2 labels.")
    if lone := [label for label, count in counts.items() if count == 1]:
        raise SystemExit(
            f"only one line of {path} has the label {lone[0]!r:.40}. Is it a header or a slip, or "
            "does the text come before the label?"
        )
    return rows


def words(text: str) -> list[str]:
    """Runs of letters and digits, and single other signs. Each Chinese character is a word."""
    return re.findall(r"[^\W\u4e00-\u9fff]+|\S", unicodedata.normalize("NFKC", text).casefold())


class BagOfWords(nn.Module):
    """Padded ids (B, T) become scores (B, classes). The order of the words plays no part."""

    def __init__(self, vocabulary: int, width: int, classes: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(vocabulary, width)
        self.head = nn.Linear(width, classes)
        nn.init.normal_(self.embedding.weight, std=0.1)  # so that a rare word says little

    def forward(self, ids: Tensor) -> Tensor:
        is_word = (ids != PADDING).unsqueeze(-1)  # (B, T, 1)
        mean = (self.embedding(ids) * is_word).sum(1) / is_word.sum(1)  # (B, width)
        return self.head(mean)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--data", type=Path, default="SMSSpamCollection", help="a labelled file")
    parser.add_argument("--predict", nargs="+", default=[], metavar="TEXT", help="texts to sort")
    parser.add_argument("--epochs", type=int, default=5)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--device", default="cpu", help="cpu, cuda or cuda:N")
    args = parser.parse_args()
    if args.epochs < 1:
        parser.error("--epochs must be at least 1")

    minitorch.manual_seed(args.seed)
    rows = read_labelled(args.data)
    classes = sorted({label for label, _ in rows})
    print(f"{len(rows)} texts, labelled {', '.join(classes)}")
    train, test = random_split(rows, [0.8, 0.2])
    counts = Counter(word for _, text in train for word in words(text))
    known = [word for word, count in counts.most_common(20_000) if count > 1]
    ids = {word: i for i, word in enumerate(known, start=UNKNOWN + 1)}

    def encode(texts: list[str]) -> Tensor:
        each = [[ids.get(word, UNKNOWN) for word in words(text)] or [UNKNOWN] for text in texts]
        padded = nn.utils.rnn.pad_sequence(list(map(minitorch.tensor, each)), True, PADDING)
        return padded.to(args.device)

    def collate(batch: list[tuple[str, str]]) -> tuple[Tensor, Tensor]:
        targets = minitorch.tensor([classes.index(label) for label, _ in batch])
        return encode([text for _, text in batch]), targets.to(args.device)

    model = BagOfWords(len(ids) + 2, 32, len(classes)).to(args.device)
    optimizer = minitorch.optim.Adam(model.parameters(), lr=1e-2)
    loader = DataLoader(train, batch_size=32, shuffle=True, collate_fn=collate)
    for epoch in range(1, args.epochs + 1):
        bar = tqdm(loader, desc=f"epoch {epoch}/{args.epochs}", unit="batch")
        for inputs, targets in bar:
            loss = nn.functional.cross_entropy(model(inputs), targets)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            bar.set_postfix_str(f"loss {loss.item():.4f}", refresh=False)

    model.eval()
    accuracy = minitorch.metrics.Accuracy()
    with minitorch.no_grad():
        for text in args.predict:
            print(f"{classes[model(encode([text])).argmax().item()]}: {text}")
        for inputs, targets in DataLoader(test, batch_size=256, collate_fn=collate):
            accuracy.update(model(inputs).argmax(dim=1), targets)
    commonest = max(Counter(label for label, _ in test).values())
    print(f"always guessing the commonest label: {commonest / len(test):.2%}")
    print(f"test accuracy: {accuracy.compute():.2%}")


if __name__ == "__main__":
    main()
