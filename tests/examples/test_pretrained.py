"""The pretrained text examples, on tiny random models whose files are laid out as the Hub's are."""

import json
import re
import sys

import pytest

import minitorch
from examples.pretrained import gpt2, sentiment, smollm2
from minitorch import hub
from minitorch.testing import assert_close
from minitorch.text import KVCache, Tokenizer, generate
from tests.support.tiny_tokenizers import BPE, WORDPIECE, write


def layers(prefix, shapes):
    return {f"{prefix}.{n}.{name}": shape for n in range(2) for name, shape in shapes.items()}


def with_biases(shapes, axis):
    weights = {f"{name}.weight": shape for name, shape in shapes.items()}
    return weights | {f"{name}.bias": [shape[axis]] for name, shape in shapes.items()}


GPT2 = (
    {"vocab_size": 259, "n_embd": 8, "n_head": 2, "n_layer": 2, "n_positions": 16}
    | {"layer_norm_epsilon": 1e-5, "eos_token_id": 0},
    {"transformer.wte.weight": [259, 8], "transformer.wpe.weight": [16, 8]}
    | layers("transformer.h", {"attn.bias": [1, 1, 16, 16]})
    | with_biases(
        layers("transformer.h", {"ln_1": [8], "attn.c_attn": [8, 24], "attn.c_proj": [8, 8]})
        | layers("transformer.h", {"ln_2": [8], "mlp.c_fc": [8, 32], "mlp.c_proj": [32, 8]})
        | {"transformer.ln_f": [8]},
        axis=-1,
    ),
    BPE,
)
LLAMA = (
    {"vocab_size": 259, "hidden_size": 16, "intermediate_size": 12, "num_hidden_layers": 2}
    | {"num_attention_heads": 4, "num_key_value_heads": 2, "max_position_embeddings": 16}
    | {"rms_norm_eps": 1e-5, "rope_theta": 100, "eos_token_id": 0},
    {"model.embed_tokens.weight": [259, 16], "model.norm.weight": [16]}
    | layers("model.layers", {f"{x}_layernorm.weight": [16] for x in ("input", "post_attention")})
    | layers("model.layers", {f"self_attn.{x}_proj.weight": [16, 16] for x in "qo"})
    | layers("model.layers", {f"self_attn.{x}_proj.weight": [8, 16] for x in "kv"})
    | layers("model.layers", {f"mlp.{x}_proj.weight": [12, 16] for x in ("gate", "up")})
    | layers("model.layers", {"mlp.down_proj.weight": [16, 12]}),
    BPE,
)
LAYER = "distilbert.transformer.layer"
DISTILBERT = (
    {"vocab_size": 8, "dim": 8, "n_heads": 2, "hidden_dim": 12, "n_layers": 2}
    | {"max_position_embeddings": 16, "id2label": {"0": "NEGATIVE", "1": "POSITIVE"}},
    {"distilbert.embeddings.word_embeddings.weight": [8, 8]}
    | {"distilbert.embeddings.position_embeddings.weight": [16, 8]}
    | with_biases(
        layers(LAYER, {f"attention.{x}_lin": [8, 8] for x in ("q", "k", "v", "out")})
        | layers(LAYER, {"sa_layer_norm": [8], "output_layer_norm": [8]})
        | layers(LAYER, {"ffn.lin1": [12, 8], "ffn.lin2": [8, 12]})
        | {"distilbert.embeddings.LayerNorm": [8], "pre_classifier": [8, 8], "classifier": [2, 8]},
        axis=0,
    ),
    WORDPIECE,
)
TINY = {gpt2: GPT2, smollm2: LLAMA, sentiment: DISTILBERT}

every_model = pytest.mark.parametrize("example", TINY, ids=["gpt2", "smollm2", "sentiment"])
language_models = pytest.mark.parametrize("example", [gpt2, smollm2], ids=["gpt2", "smollm2"])
classifier = pytest.mark.parametrize("example", [sentiment], ids=["sentiment"])


@pytest.fixture(autouse=True)
def tiny_hub(example, tmp_path, monkeypatch):
    config, shapes, tokenizer = TINY[example]
    (tmp_path / "config.json").write_text(json.dumps(config))
    weights = {name: 0.5 * minitorch.randn(shape) for name, shape in shapes.items()}
    minitorch.save(weights, tmp_path / "model.safetensors")
    write(tmp_path / "tokenizer.json", tokenizer)

    def fetch(repo, filename, revision, cache_dir):
        assert re.fullmatch("[0-9a-f]{40}", revision), "the revision is not pinned"
        return tmp_path / filename

    monkeypatch.setattr(hub, "_fetch", fetch)


@pytest.fixture
def run(example, monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", [example.__file__, *arguments])
        example.main()
        return capsys.readouterr().out

    return run


@language_models
def test_cached_logits_equal_uncached(example, device):
    model, cache = example.load().to(device), KVCache()
    ids = minitorch.randint(259, (2, 16), device=device)
    pieces = [model(piece, cache) for piece in ids.split([5, 1, 1, 9], dim=1)]
    assert_close(minitorch.cat(pieces, dim=1), model(ids))


@language_models
@pytest.mark.parametrize("options", [{"temperature": 0}, {"top_k": 20, "top_p": 0.9}])
def test_cached_decoding_equals_uncached(example, device, options):
    model, prompt = example.load().to(device), minitorch.tensor([5, 6, 7], device=device)
    minitorch.manual_seed(1)
    cached = list(generate(model, prompt, 13, cache=KVCache(), **options))
    minitorch.manual_seed(1)
    assert cached == list(generate(model, prompt, 13, **options))
    assert len(cached) == 13


@language_models
def test_the_prompt_is_continued_greedily(example, run, device, tmp_path):
    tokenizer = Tokenizer(tmp_path / "tokenizer.json")
    new = tokenizer.decode(generate(example.load(), tokenizer.encode("the 世"), 5, temperature=0))
    assert new
    assert run("the 世", "--tokens", "5", "--device", device) == f"the 世{new}\n"


@language_models
@pytest.mark.parametrize("option", ["--temperature=2", "--top-k=50", "--top-p=0.9"])
def test_sampling_follows_the_seed(run, option):
    a, b, c = (run("the", "--tokens", "8", option, "--seed", seed) for seed in "112")
    assert a == b != c


@language_models
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["x" * 17], "17 tokens .* context length of 16"),
        (["x" * 10, "--tokens", "7"], "ask for 6"),
        ([""], "empty"),
        (["the", "--top-p", "2"], "top_p"),
    ],
)
def test_bad_prompts_and_options_are_refused(run, arguments, message):
    with pytest.raises(SystemExit, match=message):
        run(*arguments)


@classifier
def test_padding_does_not_change_the_sentiment(run, device, tmp_path):
    batch = Tokenizer(tmp_path / "tokenizer.json").encode_batch(["cat", "the cats sat"])
    logits = sentiment.load()(*batch)[0]
    output = run("cat", "--device", device)
    printed = [float(each) for each in re.findall(r"logit (\S+),", output)]
    assert printed == pytest.approx(logits.tolist(), abs=1e-4)
    assert output.endswith(f"\nprediction: {'POSITIVE' if logits[1] > logits[0] else 'NEGATIVE'}\n")


@classifier
def test_a_text_past_the_context_is_refused(run):
    assert "prediction" in run("cat " * 14)
    with pytest.raises(SystemExit, match=r"17 tokens .* context length of 16"):
        run("cat " * 15)


@every_model
def test_loading_is_strict(run, tmp_path):
    path = tmp_path / "model.safetensors"
    minitorch.save(minitorch.load(path) | {"spare.weight": minitorch.ones(1)}, path)
    with pytest.raises(SystemExit, match=r"spare\.weight"):
        run("the")


@every_model
def test_an_unknown_device_is_named(run):
    with pytest.raises(SystemExit, match="gpu"):
        run("the", "--device", "gpu")


@every_model
def test_help_says_where_the_weights_come_from(example, run, capsys):
    with pytest.raises(SystemExit, match="0"):
        run("--help")
    assert example.REPO in capsys.readouterr().out


only_gpt2 = pytest.mark.parametrize("example", [gpt2], ids=["gpt2"])


@only_gpt2
def test_gpt2_is_saved_as_the_hub_has_it(example, tmp_path):
    gpt2.save(gpt2.load(), tmp_path / "saved")
    saved, original = (minitorch.load(tmp_path / x / "model.safetensors") for x in ("saved", "."))
    expected = {name: x for name, x in original.items() if not name.endswith(".attn.bias")}
    assert_close(saved, expected, rtol=0, atol=0)


@only_gpt2
def test_gpt2_with_other_layers_is_not_saved(example, tmp_path):
    model = gpt2.load()
    model.blocks[0].qkv = minitorch.nn.Sequential(model.blocks[0].qkv)
    with pytest.raises(ValueError, match=r"blocks.0.qkv.0.weight.*merge"):
        gpt2.save(model, tmp_path / "saved")
    assert not (tmp_path / "saved").exists()


@only_gpt2
def test_lora_changes_only_attention_and_merging_keeps_the_function(
    example, tmp_path, monkeypatch, capsys, device
):
    monkeypatch.setitem(sys.modules, "gpt2", gpt2)  # the script imports its neighbour by this name
    from examples.pretrained import lora

    monkeypatch.chdir(tmp_path)
    (tmp_path / "text").write_text(text := "abcdefg " * 10)
    options = f"--data text --steps 10 --lr 0.02 --context 7 --rank 2 --tokens 2 --device {device}"
    monkeypatch.setattr(sys, "argv", ["lora.py", *options.split()])
    lora.main()
    before, after = map(float, re.findall(r"held-out loss \w+: (.*)", capsys.readouterr().out))
    tuned, original = gpt2.load(tmp_path / "tuned"), gpt2.load().state_dict()
    window = Tokenizer(tmp_path / "tuned" / "tokenizer.json").encode(text)[None, -8:]
    assert lora.held_out_loss(tuned, window) == pytest.approx(after, abs=1e-4) and after < before
    changed = {name for name, x in tuned.state_dict().items() if not x.equal(original[name])}
    assert changed == {f"blocks.{n}.{layer}.weight" for n in (0, 1) for layer in ("qkv", "out")}
