"""The byte-pair tokenizer learns the merges of the definition, and loses no text."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import minitorch
from minitorch.text import BytePairTokenizer

TEXT = "low lower lowest, slow and slower.\n" * 3 + "naïve 日本語"


def test_the_most_frequent_pair_is_merged_and_the_smallest_wins_a_tie():
    a, b, n = b"abn"
    assert BytePairTokenizer.train("banana", 259).merges == [(a, n), (b, 256), (256, a)]


def test_a_run_is_merged_from_the_left():
    assert BytePairTokenizer([(97, 97)]).encode("aaaaa").tolist() == [256, 256, 97]


def test_earlier_merges_apply_first():
    assert BytePairTokenizer([(98, 99), (97, 98)]).encode("abc").tolist() == [97, 256]


def test_training_stops_once_each_word_is_one_token():
    tokenizer = BytePairTokenizer.train("to be to be", 1000)
    assert len(tokenizer) < 265
    assert [tokenizer.decode([i]) for i in tokenizer.encode("to be to")] == ["to", " be", " to"]


@settings(max_examples=50, deadline=None)
@given(st.text() | st.text(" \n\tlowe_,."))
def test_any_text_comes_back(text):
    tokenizer = BytePairTokenizer.train(TEXT, 275)
    ids = tokenizer.encode(text)
    assert ids.dtype is minitorch.int64
    assert tokenizer.decode(ids) == text


def test_half_a_character_is_replaced():
    assert BytePairTokenizer([]).decode([97, 0xC3]) == "a\ufffd"


def test_merges_survive_json():
    first = BytePairTokenizer.train(TEXT, 280)
    second = BytePairTokenizer(json.loads(json.dumps(first.merges)))
    assert len(second) == 280
    assert second.encode(TEXT).tolist() == first.encode(TEXT).tolist()


@pytest.mark.parametrize(
    ("call", "error", "says"),
    [
        (lambda: BytePairTokenizer("some text"), TypeError, "use train"),
        (lambda: BytePairTokenizer([(1, 256)]), IndexError, "256 is out of range"),
        (lambda: BytePairTokenizer([(1, 2, 3)]), ValueError, "a pair of ids"),
        (lambda: BytePairTokenizer.train("text", 100), ValueError, "at least 256"),
        (lambda: BytePairTokenizer.train(b"text", 300), TypeError, "expected a string"),
        (lambda: BytePairTokenizer([]).decode([256]), IndexError, "out of range"),
    ],
)
def test_bad_input_is_refused(call, error, says):
    with pytest.raises(error, match=says):
        call()
