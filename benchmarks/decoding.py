"""Time greedy decoding of DistilGPT2 beside `transformers`, and check that the tokens are the same.

    python -m benchmarks.decoding [--tokens N] [--rounds N] [--device cuda]

It needs the extra `test-hub`, and downloads 350 MB once. Both sides use float32 and a key-value
cache. Each measurement is a process of its own, since the two libraries' thread pools slow each
other down, and the two take turns. Noise only ever adds time, so a side's figure is its best round.
"""

import argparse
import json
import subprocess
import sys
import time

from examples.pretrained import gpt2
from minitorch.text import KVCache, Tokenizer, generate

PROMPT = "The derivative of a sum is"


def with_minitorch(prompt, device):
    model, ids = gpt2.load().to(device), prompt.to(device)
    options = {"temperature": 0, "context_length": model.context_length}
    return lambda count: list(generate(model, ids, count, cache=KVCache(), **options))


def with_transformers(prompt, device):
    import torch
    from transformers import AutoModelForCausalLM

    model = AutoModelForCausalLM.from_pretrained(gpt2.REPO, revision=gpt2.REVISION).to(device)
    ids = torch.tensor([prompt.tolist()], device=device)
    options = {"attention_mask": torch.ones_like(ids), "do_sample": False, "eos_token_id": None}
    return lambda count: model.generate(ids, max_new_tokens=count, **options)[0, -count:].tolist()


SIDES = {"minitorch": with_minitorch, "transformers": with_transformers}


def measure(side, count, device):
    prompt = Tokenizer.from_hub(gpt2.REPO, revision=gpt2.REVISION).encode(PROMPT)
    decode = SIDES[side](prompt, device)
    decode(4)  # to warm up
    start = time.perf_counter()
    tokens = decode(count)
    return {"seconds": time.perf_counter() - start, "tokens": tokens}


def in_a_process(side, count, device):
    options = ["--side", side, "--tokens", str(count), "--device", device]
    command = [sys.executable, "-m", "benchmarks.decoding", *options]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"{side} failed:\n{done.stderr}")
    return json.loads(done.stdout.splitlines()[-1])


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--tokens", type=int, default=100)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--device", default="cpu", help="cpu, cuda or cuda:N")
    parser.add_argument("--side", choices=SIDES, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if min(args.tokens, args.rounds) < 1:
        parser.error("--tokens and --rounds must be at least 1")
    if args.side:
        print(json.dumps(measure(args.side, args.tokens, args.device)))
        return

    runs = {side: [] for side in SIDES}
    for _ in range(args.rounds):
        for side in SIDES:
            runs[side].append(in_a_process(side, args.tokens, args.device))
    best = {side: min(run["seconds"] for run in runs[side]) for side in SIDES}
    for side, seconds in best.items():
        print(f"{side:<13}{1000 * seconds / args.tokens:7.1f} ms a token")
    print(f"{'ratio':<13}{best['minitorch'] / best['transformers']:7.2f}")
    if len({tuple(run["tokens"]) for side in SIDES for run in runs[side]}) > 1:
        raise SystemExit("the two sides chose different tokens")


if __name__ == "__main__":
    main()
