from __future__ import annotations

import minitorch
from collections.abc import Mapping
from collections.abc import Sequence
from minitorch.text.byte_pairs import Pair
from minitorch.text.byte_pairs import Word


def count_pairs(words: Mapping[Word, int]) -> dict[Pair, int]:
    counts = {}
    for word in words:
        for i in range(len(word) - 1):
            pair = word[i], word[i + 1]
            counts[pair] = counts.get(pair, 0) + words[word]
    return counts


def merge_pair(word: Word, pair: Pair, new: int) -> Word:
    out, rest = [], list(word)
    while rest:
        if tuple(rest[:2]) == pair:
            out.append(new)
            rest = rest[2:]
        else:
            out.append(rest.pop(0))
    return tuple(out)


def learn_merges(words: Mapping[Word, int], count: int) -> list[Pair]:
    merges = []
    for i in range(count):
        counts = count_pairs(words)
        if not counts:
            break
        merges.append(max(sorted(counts), key=counts.get))
        words = {merge_pair(word, merges[-1], 256 + i): n for word, n in words.items()}
    return merges


def encode_word(word: Word, merges: Sequence[Pair]) -> Word:
    for i, pair in enumerate(merges):
        word = merge_pair(word, pair, i + 256)
    return word


def spell_tokens(merges: Sequence[Pair]) -> list[bytes]:
    def spell(i):
        return bytes([i]) if i < 256 else b"".join(map(spell, merges[i - 256]))

    return [spell(i) for i in range(256 + len(merges))]
