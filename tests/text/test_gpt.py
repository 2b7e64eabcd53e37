"""The small GPT is causal, knows the order of its tokens, and matches the transformer's layer."""

import pytest

import minitorch
from minitorch import nn
from minitorch.testing import assert_close
from minitorch.text import GPT


def test_a_token_changes_only_its_own_scores_and_later_ones():
    model = GPT(7, 6, 8, layers=2, heads=2)
    first, second = model(minitorch.tensor([[1, 2, 3, 4], [1, 2, 5, 4]]))
    assert_close(first[:2], second[:2])
    assert ((first[2:] - second[2:]).abs().amax(1) > 1e-4).all()


def test_a_repeated_token_is_told_apart_by_its_position():
    (scores,) = GPT(7, 6, 8, layers=1, heads=2)(minitorch.tensor([[3, 3]]))
    assert not minitorch.allclose(scores[0], scores[1], atol=1e-3)


def test_its_attention_is_that_of_multihead_attention():
    ours, theirs = GPT(7, 6, 8, 1, 2).blocks[0].attention, nn.MultiheadAttention(8, 2)
    layers = ours.query, ours.key, ours.value
    theirs.in_proj_weight.data = minitorch.cat([each.weight.detach() for each in layers])
    theirs.in_proj_bias.data = minitorch.cat([each.bias.detach() for each in layers])
    theirs.out_proj.load_state_dict(ours.out.state_dict())
    x, future = minitorch.randn(5, 3, 8), minitorch.ones(5, 5).triu(1).bool()
    expected, _ = theirs(x, x, x, attn_mask=future)
    assert_close(ours(x.transpose(0, 1)).transpose(0, 1), expected)


def test_bad_sizes_are_refused():
    with pytest.raises(ValueError, match="multiple of heads"):
        GPT(7, 6, 9, 1, 2)
    for shape in (1, 7), (3,):
        with pytest.raises(RuntimeError, match="T at most 6"):
            GPT(7, 6, 8, 1, 2)(minitorch.zeros(shape, dtype=minitorch.int64))
