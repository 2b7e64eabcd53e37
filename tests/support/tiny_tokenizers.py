"""Tiny tokenizers in the format of tokenizer.json, which every version of the library reads."""

import json


def special(*tokens):
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    return [{"id": i, "content": each, "special": True, **flags} for i, each in enumerate(tokens)]


def numbered(tokens):
    return {token: i for i, token in enumerate(tokens)}


def write(path, description, **changes):
    path.write_text(json.dumps({"version": "1.0", **description, **changes}), "utf-8")
    return path


_MARKS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]"]
WORDPIECE = {
    "added_tokens": special(*_MARKS),
    "pre_tokenizer": {"type": "BertPreTokenizer"},
    "model": {
        "type": "WordPiece",
        "vocab": numbered([*_MARKS, "the", "cat", "sat", "##s"]),
        "unk_token": "[UNK]",
        "continuing_subword_prefix": "##",
        "max_input_chars_per_word": 100,
    },
    "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 2], "sep": ["[SEP]", 3]},
    "decoder": {"type": "WordPiece", "prefix": "##", "cleanup": True},
}

# Byte-level BPE spells the 188 visible bytes as themselves, and the other 68 from U+0100 on.
_BYTES = [chr(i) for i in [*range(33, 127), *range(161, 173), *range(174, 256 + 68)]]
_BYTE_LEVEL = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True}
BPE = {
    "added_tokens": special("<end>"),
    "pre_tokenizer": _BYTE_LEVEL,
    "model": {
        "type": "BPE",
        "vocab": numbered(["<end>", *_BYTES, "th", "the"]),
        "merges": [["t", "h"], ["th", "e"]],
    },
    "decoder": _BYTE_LEVEL,
}

_METASPACE = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "always"}
_PIECES = {"<unk>": 0.0, "▁the": -1.0, "▁cat": -1.0, "s": -2.0, "▁ca": -3.0, "ts": -3.0, "▁": -4.0}
UNIGRAM = {
    "added_tokens": special("<unk>"),
    "pre_tokenizer": _METASPACE,
    "model": {"type": "Unigram", "unk_id": 0, "vocab": list(_PIECES.items())},
    "decoder": _METASPACE,
}
