"""Attention and a small GPT."""

import copy
import math
from typing import Any

import minitorch
from minitorch import Tensor, nn, optim, tensor
from minitorch.learn.course.compare import compare, sample
from minitorch.learn.course.lesson import Lesson, Say, require
from minitorch.learn.course.student import Student
from minitorch.learn.course.training import descend
from minitorch.nn import functional as F
from minitorch.nn.attention import _attention, attention_weights, causal_mask
from minitorch.text.gpt import GPT, Block, SelfAttention

TEXT = "the gradient flows back along each edge, and every weight takes a small step down. "
CONTEXT, WIDTH, HEADS = 12, 32, 2


def check_mask(student: Student) -> None:
    like = minitorch.zeros(1)
    hidden = minitorch.full((3, 3), -math.inf)
    slips = {
        "The diagonal is hidden too, but a query may see its own position.": hidden.triu(),
        "That hides the past. Row i is a query, and must not see the columns after i.": (
            hidden.tril(-1)
        ),
        "The mask is added to the scores, so it holds 0 and -inf, not 1 and 0.": (
            minitorch.ones(3, 3).tril()
        ),
    }
    hint = "The mask is (queries, keys): 0 where key <= query, and -inf elsewhere. 0 * inf is nan."
    compare(student, causal_mask, 3, 3, like, hint=hint, slips=slips)
    compare(student, causal_mask, 2, 4, like, hint=hint)
    hint = "The mask has the dtype and device of `like`: start from like.new_full or new_zeros."
    compare(student, causal_mask, 2, 2, like.double(), hint=hint)


def check_weights(student: Student) -> None:
    q, k = sample(2, 3), sample(4, 3)
    slips = {
        "The scores were not multiplied by `scale`.": attention_weights(q, k, None, 1),
        "Multiply by `scale`: it already is 1 / sqrt(E).": attention_weights(q, k, None, 2),
        "Use the `scale` that is given.": attention_weights(q, k, None, 3**-0.5),
        "The softmax goes over the keys, the last dimension.": (q @ k.T * 0.5).softmax(0),
    }
    hint = "Each row is the softmax of one query's scaled scores. The mask may be None."
    compare(student, attention_weights, q, k, None, 0.5, hint=hint, slips=slips)
    hint = "There may be dimensions for the batch and the heads in front: use .mT and dim=-1."
    compare(student, attention_weights, sample(2, 3, 4, 5), sample(2, 3, 6, 5), None, 1, hint=hint)
    mask = tensor([[0, -math.inf, 1.5, 0], [0, 0, -2, -math.inf]])
    hint = "Add the mask to the scores after the scaling, and before the softmax."
    compare(student, attention_weights, q, k, mask, 0.5, hint=hint)
    hint = (
        "Only -inf hides a key. A finite score counts however low it is, since the softmax sees "
        "only differences: test with == -math.inf, and not against a threshold."
    )
    for low in -50.0, -1e5, -1e30, minitorch.finfo(minitorch.float32).min:
        lowered = tensor([[low] * 4, [low, -math.inf, low, -math.inf]])
        compare(
            student, attention_weights, minitorch.zeros(2, 3), k.detach(), lowered, 1, hint=hint
        )
    mask[1] = -math.inf
    hint = "A query that may see no key gets zeros, where the softmax gives nan."
    compare(student, attention_weights, q.detach(), k.detach(), mask, 0.5, hint=hint)
    with student.at_work():
        attention_weights(q, k, mask, 0.5).square().sum().backward()
    require(
        q.grad is not None and q.grad.isfinite().all(),
        "A query that may see no key has the right weights, but a gradient of nan. Replace its "
        "scores before the softmax, so that no nan is ever computed.",
    )


def check_attention(student: Student) -> None:
    q, k, v = sample(2, 3, 4), sample(2, 5, 4), sample(2, 5, 6)
    hint = "The weights are (..., L, S) and the values (..., S, V): take their matrix product."
    compare(student, _attention, q, k, v, None, None, scale=0.3, hint=hint)
    hint = "Pass the mask on to attention_weights."
    compare(student, _attention, q, k, v, causal_mask(3, 5, q), None, scale=0.3, hint=hint)
    hint = "Multiply the weights by `drop`, after the softmax and before they meet the values."
    drop = (minitorch.rand(2, 3, 5) < 0.5) * 2.0
    compare(student, _attention, q, k, v, None, drop, scale=0.3, hint=hint)


def attend(layer: SelfAttention, x: Tensor) -> Any:
    """The output of a SelfAttention."""
    return layer(x)


def check_self_attention(student: Student) -> None:
    def variant(
        layer: SelfAttention, x: Tensor, split: Any, join: Any, causal: bool = True, **options: Any
    ) -> Any:
        q, k, v = (split(each(x)) for each in (layer.query, layer.key, layer.value))
        return layer.out(join(F.scaled_dot_product_attention(q, k, v, is_causal=causal, **options)))

    def split(x: Tensor) -> Tensor:
        return x.unflatten(2, (layer.heads, -1)).transpose(1, 2)

    def join(x: Tensor) -> Tensor:
        return x.transpose(1, 2).flatten(2)

    layer, x = SelfAttention(6, heads=1), sample(2, 4, 6)
    unmixed = copy.deepcopy(layer)
    unmixed.out = nn.Identity()  # type: ignore[assignment]
    slips = {
        "Each position sees the later ones too. Use the causal mask.": (
            variant(layer, x, split, join, causal=False)
        ),
        "The scores were not scaled by 1 / sqrt(E).": variant(layer, x, split, join, scale=1),
        "The result must still pass through self.out.": unmixed(x),
    }
    hint = "With one head: make q, k and v from x, attend with the causal mask, and apply self.out."
    compare(student, attend, layer, x, hint=hint, slips=slips)

    layer = SelfAttention(6, heads=2)
    slips = {
        "That is one wide head. Split the channels among self.heads heads.": (
            variant(layer, x, lambda x: x, lambda x: x)
        ),
        "The scale is 1 / sqrt(E), where E is the width of one head, not of x.": (
            variant(layer, x, split, join, scale=6**-0.5)
        ),
        "Transpose the heads back to (N, T, heads, E) before you merge them.": (
            variant(layer, x, split, lambda y: y.reshape(x.shape))
        ),
    }
    hint = (
        "Reshape (N, T, C) to (N, T, heads, E), and then transpose to (N, heads, T, E). A reshape "
        "straight to (N, heads, T, E) mixes up the positions."
    )
    compare(student, attend, layer, x, hint=hint, slips=slips)
    compare(student, attend, SelfAttention(6, heads=3), sample(1, 5, 6), hint=hint)


def transform(block: Block, x: Tensor) -> Any:
    """The output of a Block."""
    return block(x)


def check_block(student: Student) -> None:
    block, x = Block(6, heads=2), sample(2, 4, 6)
    first, second = block.attention_norm, block.mlp_norm
    for p in [*first.parameters(), *second.parameters()]:  # so that the two norms differ
        nn.init.uniform_(p, 0.5, 1.5)
    attended = block.attention(first(x))
    middle, plain, normed = x + attended, x + block.attention(x), first(x) + attended
    after = first(plain)
    slips = {
        "The residual connections are missing: add each result to x.": block.mlp(second(attended)),
        "The MLP's result must be added to x too.": block.mlp(second(middle)),
        "The norms are missing.": plain + block.mlp(plain),
        "A norm comes before its layer, not after the sum.": second(after + block.mlp(after)),
        "The MLP reads x after attention has added to it.": middle + block.mlp(second(x)),
        "The MLP has a norm of its own, self.mlp_norm.": middle + block.mlp(first(middle)),
        "Only the layer's input is normalised. Add its result to x as it was before the norm.": (
            second(normed) + block.mlp(second(normed))
        ),
    }
    hint = "Twice over: normalise x, apply a layer, and add the result to x."
    compare(student, transform, block, x, hint=hint, slips=slips)


def predict(model: GPT, ids: Tensor) -> Any:
    """The scores of a GPT."""
    return model(ids)


def check_gpt(student: Student) -> None:
    model, ids = GPT(7, context=4, width=6, layers=2, heads=2), tensor([[3, 1, 3, 6], [0, 2, 5, 5]])
    first, second = model.blocks
    x = model.tokens(ids) + model.positions.weight
    slips = {
        "The positions' vectors were not added.": (
            model.head(model.norm(second(first(model.tokens(ids)))))
        ),
        "Apply self.norm before self.head.": model.head(second(first(x))),
        "Each block takes the output of the one before it.": model.head(model.norm(second(x))),
        "Only the first block ran.": model.head(model.norm(first(x))),
        "Return the scores. The loss applies the softmax itself.": model(ids).softmax(-1),
        "Return the scores of every position, not only of the last.": model(ids)[:, -1],
    }
    hint = "Add the vectors of the tokens and of positions 0 to T - 1; then blocks, norm and head."
    compare(student, predict, model, ids, hint=hint, slips=slips)
    hint = "A text may be shorter than the context: T is ids.shape[1]."
    compare(student, predict, model, ids[:1, :3], hint=hint)
    with student.at_work():
        predict(model, ids).square().sum().backward()
    for name, p in model.named_parameters():
        require(p.grad is not None, f"{name} gets no gradient. Has detach() or .data cut it off?")


def train(say: Say) -> None:
    letters = sorted(set(TEXT))
    ids = tensor([letters.index(letter) for letter in TEXT * 2])
    model, examples = GPT(len(letters), CONTEXT, WIDTH, 1, HEADS), ids.unfold(0, CONTEXT + 1, 1)

    def loss() -> Tensor:
        batch = examples[minitorch.randint(len(TEXT), (24,))]
        return F.cross_entropy(model(batch[:, :-1]).flatten(0, 1), batch[:, 1:].flatten())

    descend(say, optim.AdamW(model.parameters(), lr=0.01), loss, steps=150, goal=0.6)
    written = ids[:8].tolist()
    with minitorch.no_grad():
        while len(written) < len(TEXT) - 1:
            written.append(model(tensor([written[-CONTEXT:]]))[0, -1].argmax().item())
    say(f"from {TEXT[:8]!r} it writes: {''.join(letters[i] for i in written)}")


LESSON = Lesson(
    "12_attention",
    {
        causal_mask: check_mask,
        attention_weights: check_weights,
        _attention: check_attention,
        SelfAttention.forward: check_self_attention,
        Block.forward: check_block,
        GPT.forward: check_gpt,
    },
    train,
    imports=("import math", "from minitorch.nn.functional import scaled_dot_product_attention"),
    docstrings={
        "attention_weights": "How much each of L queries reads from each of S keys: (..., L, S).",
        "GPT": "A language model, which scores every token of the vocabulary as the next one.",
    },
)
