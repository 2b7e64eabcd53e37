"""Continue a prompt with SmolLM2: Llama written out in minitorch, with pretrained weights.

    python examples/pretrained/smollm2.py "The derivative of a sum is" --tokens 6

The prompt is continued as given, with no chat template around it.

It needs `pip install huggingface_hub tokenizers`. The first run downloads 270 MB from
https://huggingface.co/HuggingFaceTB/SmolLM2-135M-Instruct (by Hugging Face, Apache 2.0). The
weights are stored as bfloat16, and are widened to float32 as they load.
"""

import argparse
import json
from typing import Any

from tqdm import tqdm

import minitorch
from minitorch import Tensor, hub, nn
from minitorch.io import NameMapping, load_into, rename, rewrite
from minitorch.nn import functional as F
from minitorch.text import KVCache, Tokenizer, generate

REPO, REVISION = "HuggingFaceTB/SmolLM2-135M-Instruct", "12fd25f77366fa6b3b4b768ec3050bf629380bac"


def rotate(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    """Rotary positions: features i and i + D/2 are a point in a plane, turned by the i-th angle.

    Angles grow in step with the position, so q · k depends only on how far apart two tokens are.
    """
    a, b = x.chunk(2, dim=-1)
    return minitorch.cat([a * cos - b * sin, a * sin + b * cos], dim=-1)


class Block(nn.Module):
    """Attention, with several query heads to each head of keys and values, and then a gated MLP."""

    def __init__(self, config: dict[str, Any], head_size: int) -> None:
        super().__init__()
        width, hidden = config["hidden_size"], config["intermediate_size"]
        self.head_size = head_size
        self.norm1 = nn.RMSNorm(width, config["rms_norm_eps"])
        self.q = nn.Linear(width, width, bias=False)
        self.k = nn.Linear(width, config["num_key_value_heads"] * head_size, bias=False)
        self.v = nn.Linear(width, config["num_key_value_heads"] * head_size, bias=False)
        self.out = nn.Linear(width, width, bias=False)
        self.norm2 = nn.RMSNorm(width, config["rms_norm_eps"])
        self.gate = nn.Linear(width, hidden, bias=False)
        self.up = nn.Linear(width, hidden, bias=False)
        self.down = nn.Linear(hidden, width, bias=False)

    def forward(self, x: Tensor, cos: Tensor, sin: Tensor, cache: KVCache) -> Tensor:  # (B, T, C)
        h = self.norm1(x)
        q, k, v = (
            layer(h).unflatten(-1, (-1, self.head_size)).transpose(1, 2)  # (B, H, T, D)
            for layer in (self.q, self.k, self.v)
        )
        h = cache.attend(self, rotate(q, cos, sin), rotate(k, cos, sin), v)
        x = x + self.out(h.transpose(1, 2).flatten(2))
        h = self.norm2(x)
        return x + self.down(F.silu(self.gate(h)) * self.up(h))


class Llama(nn.Module):
    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__()
        width = config["hidden_size"]
        head_size = width // config["num_attention_heads"]
        self.context_length = config["max_position_embeddings"]
        self.end_of_text = config["eos_token_id"]
        self.tokens = nn.Embedding(config["vocab_size"], width)
        self.blocks = nn.ModuleList(
            Block(config, head_size) for _ in range(config["num_hidden_layers"])
        )
        self.norm = nn.RMSNorm(width, config["rms_norm_eps"])
        frequencies = 1 / config["rope_theta"] ** (minitorch.arange(0, head_size, 2) / head_size)
        self.register_buffer("frequencies", frequencies, persistent=False)  # not in the file

    def forward(self, ids: Tensor, cache: KVCache | None = None) -> Tensor:
        """Logits (B, T, V) for the token after each of `ids`, which follow those in the cache."""
        cache = KVCache() if cache is None else cache
        positions = cache.length + minitorch.arange(ids.shape[1], device=ids.device)
        angles = positions.unsqueeze(1) * self.frequencies  # (T, D/2)
        cos, sin = angles.cos(), angles.sin()
        x = self.tokens(ids)  # (B, T, C)
        for block in self.blocks:
            x = block(x, cos, sin, cache)
        return F.linear(self.norm(x), self.tokens.weight)  # the output layer is the embedding


NAMES = NameMapping(
    [
        rename("model.embed_tokens.weight", "tokens.weight"),
        rewrite("model.layers.{n}.input_layernorm.weight", "blocks.{n}.norm1.weight"),
        rewrite("model.layers.{n}.self_attn.q_proj.weight", "blocks.{n}.q.weight"),
        rewrite("model.layers.{n}.self_attn.k_proj.weight", "blocks.{n}.k.weight"),
        rewrite("model.layers.{n}.self_attn.v_proj.weight", "blocks.{n}.v.weight"),
        rewrite("model.layers.{n}.self_attn.o_proj.weight", "blocks.{n}.out.weight"),
        rewrite("model.layers.{n}.post_attention_layernorm.weight", "blocks.{n}.norm2.weight"),
        rewrite("model.layers.{n}.mlp.gate_proj.weight", "blocks.{n}.gate.weight"),
        rewrite("model.layers.{n}.mlp.up_proj.weight", "blocks.{n}.up.weight"),
        rewrite("model.layers.{n}.mlp.down_proj.weight", "blocks.{n}.down.weight"),
        rename("model.norm.weight", "norm.weight"),
    ]
)


def load() -> Llama:
    """The pretrained model. Loading is strict: a missing, spare or misshapen tensor is an error."""
    config = json.loads(hub.download(REPO, "config.json", revision=REVISION).read_bytes())
    model = Llama(config)
    load_into(model, hub.download(REPO, "model.safetensors", revision=REVISION), mapping=NAMES)
    return model.eval()


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("prompt", help="the text to continue")
    parser.add_argument("--tokens", type=int, default=30, help="the most tokens to add")
    parser.add_argument(
        "--temperature", type=float, help="0 (greedy), or 1 with --top-k or --top-p"
    )
    parser.add_argument("--top-k", type=int, help="sample from this many likeliest tokens")
    parser.add_argument("--top-p", type=float, help="sample from this much of the probability")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--device", default="cpu", help="cpu, cuda or cuda:N")
    args = parser.parse_args()
    if args.temperature is None:
        args.temperature = 0 if args.top_k is None and args.top_p is None else 1

    try:
        tokenizer = Tokenizer.from_hub(REPO, revision=REVISION)
        prompt = tokenizer.encode(args.prompt, device=args.device)
        model = load().to(args.device)
        minitorch.manual_seed(args.seed)
        tokens = generate(
            model, prompt, args.tokens,
            temperature=args.temperature, top_k=args.top_k, top_p=args.top_p,
            cache=KVCache(), context_length=model.context_length, stop=model.end_of_text,
        )  # fmt: skip
    except (ImportError, OSError, RuntimeError, ValueError) as error:
        raise SystemExit(f"error: {error}") from None
    print(
        args.prompt + tokenizer.decode(tqdm(tokens, total=args.tokens, unit="token", leave=False))
    )


if __name__ == "__main__":
    main()
