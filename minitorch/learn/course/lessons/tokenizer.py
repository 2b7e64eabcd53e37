"""A byte-pair tokenizer."""

from functools import partial

from minitorch import nn, optim
from minitorch.learn.course.compare import compare
from minitorch.learn.course.lesson import Lesson, Say, require
from minitorch.learn.course.student import Student
from minitorch.learn.course.training import descend
from minitorch.nn import functional as F
from minitorch.text import BytePairTokenizer
from minitorch.text.byte_pairs import (
    Pair,
    count_pairs,
    encode_word,
    learn_merges,
    merge_pair,
    spell_tokens,
)

TEXT = (
    "The forward pass computes the loss, and the backward pass computes the gradients. The "
    "optimizer reads the gradients and changes the weights. Then the forward pass runs again, with "
    "the changed weights, and the loss is lower. Training is nothing but repeating those passes."
)


def check_count(student: Student) -> None:
    check = partial(compare, student, count_pairs)
    hint = "Every id forms a pair with the next, so pairs overlap. Return a dict of tuples to ints."
    check({(1, 2, 3, 4): 1}, hint=hint)
    hint = "A pair counts once for each time that its word occurs."
    slips = {f"Each word counted only once. {hint}": {(1, 2): 1, (2, 3): 1}}
    check({(1, 2, 3): 5}, hint=hint, slips=slips)
    hint = "Add up over the places in a word and over the words, but pair nothing across two words."
    check({(1, 2, 1, 2): 3, (1, 2): 4, (7,): 9}, hint=hint)
    check({(5, 5, 5): 1}, hint="In a run such as (5, 5, 5), both places count.")


def check_merge(student: Student) -> None:
    check = partial(compare, student, merge_pair)
    slips = {
        "The pair's second id is still there. After a match, move on by two.": (9, 2, 3),
        "The last id is lost. It starts no pair, but belongs in the result.": (9,),
        "Return a tuple, since words are the keys of a dict.": [9, 3],
    }
    hint = "Walk along the word. Where the pair starts, put `new`, and otherwise keep the id."
    check((1, 2, 3), (1, 2), 9, hint=hint, slips=slips)
    check((1, 2, 2, 1, 1, 2), (1, 2), 9, hint=f"The pair may occur several times. {hint}")
    check((2, 1), (1, 2), 9, hint="The pair's first id may end the word. Do not look past the end.")
    hint = "Go from the left, and let no id take part in two matches."
    check((5, 5, 5), (5, 5), 9, hint=hint)


def check_learn(student: Student) -> None:
    def check(words: dict[tuple[int, ...], int], count: int, hint: str, **slips: object) -> None:
        before = dict(words)
        compare(student, learn_merges, words, count, hint=hint, **slips)  # type: ignore[arg-type]
        require(words == before, "`words` has changed, and the caller still needs it. Copy it.")

    hint = "Return a list of pairs. The first is the most frequent pair."
    check({(1, 2): 2, (3, 4): 5, (5, 6): 3}, 1, hint, slips={"That is the rarest pair.": [(1, 2)]})
    slips = {
        "The words were not merged. Count again after each merge.": [(1, 2), (1, 2)],
        "Those are the best pairs of the first count. Count again after each merge.": (
            [(1, 2), (2, 3)]
        ),
        "The first new id is 256.": [(1, 2), (257, 3)],
    }
    hint = "After each merge, apply it to every word, with the id 256 + the number of earlier ones."
    check({(1, 2, 3): 4, (1, 2): 1}, 2, hint, slips=slips)
    check({(1, 2, 3, 4): 4, (1, 2, 3): 2, (1, 2): 1, (8, 9): 3}, 4, hint)
    hint = "Of equally frequent pairs, take the smallest, as Python compares tuples."
    check({(5, 6): 2, (1, 9): 2, (7, 2): 2}, 3, hint)
    check({(1, 2): 1}, 3, "Stop early when no pair is left.")


def check_encode(student: Student) -> None:
    check = partial(compare, student, encode_word)
    hint = "Merge number i, counted from 0, makes the id 256 + i."
    check((1, 2, 3), [(1, 2)], hint=hint, slips={f"The new ids start at 256. {hint}": (0, 3)})
    hint = "Apply the merges in the order in which they were learned, each to the last result."
    check((1, 2, 3, 4), [(1, 2), (8, 9), (256, 3)], hint=hint)
    slips = {f"The leftmost pair was merged, not the earliest. {hint}": (257, 3)}
    check((1, 2, 3), [(2, 3), (1, 2)], hint=hint, slips=slips)
    check((4,), [], hint="With no merges, the word stays as it is.")


def spelled(merges: list[Pair], ids: list[int]) -> list[bytes]:
    """The entries `ids` of spell_tokens(merges)."""
    spellings = spell_tokens(merges)
    return [spellings[i] for i in ids]


def check_spell(student: Student) -> None:
    hint = "The list starts with the 256 single bytes. Id i is bytes([i]), with the brackets."
    slips = {f"bytes(i) is i zero bytes. {hint}": [bytes(2), bytes(3)]}
    compare(student, spelled, [], [2, 3], hint=hint, slips=slips)
    hint = f"A byte above 127 is only part of a character, so chr(i).encode() is wrong. {hint}"
    compare(student, spelled, [], [97, 200, 255], hint=hint)
    hint = "A new token is the spelling of its left id and then of its right, which may be new too."
    compare(student, spelled, [(97, 110), (98, 256), (257, 256)], [256, 257, 258], hint=hint)


def train(say: Say) -> None:
    tokenizer = BytePairTokenizer.train(TEXT, 316)
    ids = tokenizer.encode(TEXT)
    say(f"60 merges turn {len(TEXT.encode())} bytes into {len(ids)} tokens")
    for text in "the weights and the gradients", "the warden forwards naïve passwords":
        tokens = tokenizer.encode(text).tolist()
        require(tokenizer.decode(tokens) == text, f"{text!r} did not survive encode and decode.")
        say(ascii("|".join(tokenizer.decode([i]) for i in tokens)))
    say("a table learns to predict each token from the one before it")
    model = nn.Embedding(len(tokenizer), len(tokenizer))
    optimizer = optim.Adam(model.parameters(), lr=0.3)
    descend(say, optimizer, lambda: F.cross_entropy(model(ids[:-1]), ids[1:]), steps=40, goal=1.5)


LESSON = Lesson(
    "16_tokenizer",
    {
        count_pairs: check_count,
        merge_pair: check_merge,
        learn_merges: check_learn,
        encode_word: check_encode,
        spell_tokens: check_spell,
    },
    train,
)
