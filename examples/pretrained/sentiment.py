"""Tell praise from complaint with DistilBERT, written out in minitorch, with pretrained weights.

    python examples/pretrained/sentiment.py "The lecture was long but worth it."

It needs `pip install huggingface_hub tokenizers`. The first run downloads 270 MB from
https://huggingface.co/distilbert/distilbert-base-uncased-finetuned-sst-2-english (by Hugging Face,
Apache 2.0), which was fine-tuned on English film reviews.
"""

import argparse
import json
from typing import Any

import minitorch
from minitorch import Tensor, hub, nn
from minitorch.io import NameMapping, load_into, rename, rewrite
from minitorch.nn import functional as F
from minitorch.text import Tokenizer

REPO = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
REVISION = "714eb0fa89d2f80546fda750413ed43d93601a13"
# That repository has no tokenizer.json. The model that it was fine-tuned from has the same tokens.
TOKENIZER_REPO = "distilbert/distilbert-base-uncased"
TOKENIZER_REVISION = "12040accade4e8a0f71eabdb258fecc2e7e948be"


class Block(nn.Module):
    """Attention, in which each token reads all others, and then an MLP. A norm follows each."""

    def __init__(self, width: int, heads: int, hidden: int) -> None:
        super().__init__()
        self.heads = heads
        self.q, self.k, self.v, self.out = (nn.Linear(width, width) for _ in range(4))
        self.norm1 = nn.LayerNorm(width, eps=1e-12)
        self.up = nn.Linear(width, hidden)
        self.down = nn.Linear(hidden, width)
        self.norm2 = nn.LayerNorm(width, eps=1e-12)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:  # (B, T, C) and (B, T)
        q, k, v = (
            layer(x).unflatten(-1, (self.heads, -1)).transpose(1, 2)  # (B, H, T, D)
            for layer in (self.q, self.k, self.v)
        )
        h = F.scaled_dot_product_attention(q, k, v, mask[:, None, None])  # none reads the padding
        x = self.norm1(x + self.out(h.transpose(1, 2).flatten(2)))
        return self.norm2(x + self.down(F.gelu(self.up(x))))


class DistilBERT(nn.Module):
    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__()
        width = config["dim"]
        self.labels = [config["id2label"][str(i)] for i in range(len(config["id2label"]))]
        self.context_length = config["max_position_embeddings"]
        self.tokens = nn.Embedding(config["vocab_size"], width)
        self.positions = nn.Embedding(self.context_length, width)
        self.norm = nn.LayerNorm(width, eps=1e-12)
        self.blocks = nn.ModuleList(
            Block(width, config["n_heads"], config["hidden_dim"]) for _ in range(config["n_layers"])
        )
        self.pre_classifier = nn.Linear(width, width)
        self.classifier = nn.Linear(width, len(self.labels))

    def forward(self, ids: Tensor, mask: Tensor) -> Tensor:
        """Logits (B, labels), from the ids and the mask of `encode_batch`, both (B, T)."""
        if ids.shape[1] > self.context_length:
            raise ValueError(
                f"a text of {ids.shape[1]} tokens does not fit the context length of "
                f"{self.context_length}; shorten it"
            )
        positions = minitorch.arange(ids.shape[1], device=ids.device)
        x = self.norm(self.tokens(ids) + self.positions(positions))  # (B, T, C)
        for block in self.blocks:
            x = block(x, mask)
        return self.classifier(self.pre_classifier(x[:, 0]).relu())  # [CLS] speaks for the text


LAYER = "distilbert.transformer.layer.{n}."
NAMES = NameMapping(
    [
        rename("distilbert.embeddings.word_embeddings.weight", "tokens.weight"),
        rename("distilbert.embeddings.position_embeddings.weight", "positions.weight"),
        rewrite("distilbert.embeddings.LayerNorm.{p}", "norm.{p}"),
        rewrite(LAYER + "attention.q_lin.{p}", "blocks.{n}.q.{p}"),
        rewrite(LAYER + "attention.k_lin.{p}", "blocks.{n}.k.{p}"),
        rewrite(LAYER + "attention.v_lin.{p}", "blocks.{n}.v.{p}"),
        rewrite(LAYER + "attention.out_lin.{p}", "blocks.{n}.out.{p}"),
        rewrite(LAYER + "sa_layer_norm.{p}", "blocks.{n}.norm1.{p}"),
        rewrite(LAYER + "ffn.lin1.{p}", "blocks.{n}.up.{p}"),
        rewrite(LAYER + "ffn.lin2.{p}", "blocks.{n}.down.{p}"),
        rewrite(LAYER + "output_layer_norm.{p}", "blocks.{n}.norm2.{p}"),
    ]
)


def load() -> DistilBERT:
    """The pretrained model. Loading is strict: a missing, spare or misshapen tensor is an error."""
    config = json.loads(hub.download(REPO, "config.json", revision=REVISION).read_bytes())
    model = DistilBERT(config)
    load_into(model, hub.download(REPO, "model.safetensors", revision=REVISION), mapping=NAMES)
    return model.eval()


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("text", help="a sentence or a paragraph, in English")
    parser.add_argument("--seed", type=int, default=0, help="the result is the same for any seed")
    parser.add_argument("--device", default="cpu", help="cpu, cuda or cuda:N")
    args = parser.parse_args()
    if not args.text.strip():
        parser.error("the text is empty")

    try:
        minitorch.manual_seed(args.seed)
        tokenizer = Tokenizer.from_hub(TOKENIZER_REPO, revision=TOKENIZER_REVISION)
        ids, mask = tokenizer.encode_batch([args.text], device=args.device)
        model = load().to(args.device)
        with minitorch.no_grad():
            logits = model(ids, mask)[0].cpu()
    except (ImportError, OSError, RuntimeError, ValueError) as error:
        raise SystemExit(f"error: {error}") from None
    for label, logit, probability in zip(model.labels, logits, logits.softmax(0), strict=True):
        print(f"{label}: logit {logit.item():.4f}, probability {probability.item():.2%}")
    print(f"prediction: {model.labels[logits.argmax().item()]}")


if __name__ == "__main__":
    main()
