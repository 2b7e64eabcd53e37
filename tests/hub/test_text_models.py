"""The pretrained text models beside `transformers`. The first run downloads 900 MB."""

import sys

import pytest
import torch
import transformers

import minitorch
from examples.pretrained import gpt2, sentiment, smollm2
from minitorch.text import KVCache, Tokenizer, generate

TEXTS = [
    "The lecture was long but worth it.",
    "Dull.",
    "Ça m'a déplu, 真的 🙂\r\nand it  went on for 3.5 hours, " * 8,
]


def theirs(kind, example):
    return kind.from_pretrained(example.REPO, revision=example.REVISION, dtype=torch.float32)


def assert_within_1e_3(ours, expected):
    torch.testing.assert_close(torch.tensor(ours.numpy(force=True)), expected, atol=1e-3, rtol=0)


@pytest.fixture(autouse=True)
def no_gradients():
    with minitorch.no_grad(), torch.no_grad():
        yield


@pytest.fixture
def run(monkeypatch, capsys):
    def run(example, *arguments):
        monkeypatch.setattr(sys, "argv", [example.__file__, *arguments])
        example.main()
        return capsys.readouterr().out

    return run


def test_sentiment_matches_transformers_on_a_padded_batch(device):
    tokenizer = Tokenizer.from_hub(sentiment.TOKENIZER_REPO, revision=sentiment.TOKENIZER_REVISION)
    reference = transformers.AutoTokenizer.from_pretrained(
        sentiment.REPO, revision=sentiment.REVISION
    )
    batch = reference(TEXTS, padding=True, truncation=True, max_length=64, return_tensors="pt")
    ids, mask = tokenizer.encode_batch(TEXTS, max_length=64, device=device)
    assert ids.tolist() == batch.input_ids.tolist()
    assert mask.tolist() == batch.attention_mask.bool().tolist()

    logits = sentiment.load().to(device)(ids, mask)
    model = theirs(transformers.AutoModelForSequenceClassification, sentiment)
    assert_within_1e_3(logits, model(batch.input_ids, batch.attention_mask).logits)
    assert_within_1e_3(logits[0], torch.tensor([-3.3470, 3.5161]))


@pytest.mark.parametrize("example", [gpt2, smollm2], ids=["gpt2", "smollm2"])
def test_a_language_model_matches_transformers(example, device):
    tokenizer = Tokenizer.from_hub(example.REPO, revision=example.REVISION)
    reference = transformers.AutoTokenizer.from_pretrained(example.REPO, revision=example.REVISION)
    model, peer = example.load().to(device), theirs(transformers.AutoModelForCausalLM, example)
    for text in TEXTS:
        ids, expected = tokenizer.encode(text, device=device), reference(text, return_tensors="pt")
        assert [ids.tolist()] == expected.input_ids.tolist()
        assert tokenizer.decode(ids) == text
        assert_within_1e_3(model(ids[None]), peer(**expected).logits)

    prompt = "The derivative of a sum is"
    ids = tokenizer.encode(prompt, device=device)
    expected = peer.generate(
        **reference(prompt, return_tensors="pt"), max_new_tokens=12, do_sample=False
    )
    tokens = generate(model, ids, 12, temperature=0, cache=KVCache())
    assert [*ids.tolist(), *tokens] == expected[0].tolist()


@pytest.mark.parametrize(("text", "label"), [(TEXTS[0], "POSITIVE"), (TEXTS[1], "NEGATIVE")])
def test_sentiment_ends_with_its_prediction(run, text, label):
    assert run(sentiment, text).splitlines()[-1] == f"prediction: {label}"


def test_smollm2_knows_the_sum_rule(run):
    output = run(smollm2, "The derivative of a sum is", "--tokens", "6")
    assert output == "The derivative of a sum is the sum of the derivatives.\n"


def test_gpt2_refuses_a_prompt_past_its_context(run):
    with pytest.raises(SystemExit, match=r"1025 tokens .* context length of 1024"):
        run(gpt2, " word" * 1025)
