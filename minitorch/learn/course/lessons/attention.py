"""Attention and a small GPT."""

import math

import minitorch
from minitorch import Tensor, nn, optim, tensor
from minitorch.learn.course.compare import compare, sample
from minitorch.learn.course.lesson import Lesson, Say, require
from minitorch.learn.course.student import Student
from minitorch.learn.course.training import descend
from minitorch.nn import functional as F
from minitorch.nn.attention import _attention, attention_weights, causal_mask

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


class GPT(nn.Module):
    """One block: attention lets the positions talk, and a perceptron works on each alone."""

    def __init__(self, letters: int) -> None:
        super().__init__()
        self.letter, self.position = nn.Embedding(letters, WIDTH), nn.Embedding(CONTEXT, WIDTH)
        self.qkv = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 3 * WIDTH))
        self.mix = nn.Linear(WIDTH, WIDTH)
        self.perceptron = nn.Sequential(
            nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 2 * WIDTH), nn.ReLU(), nn.Linear(2 * WIDTH, WIDTH)
        )
        self.head = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, letters))

    def forward(self, ids: Tensor) -> Tensor:
        x = self.letter(ids) + self.position(minitorch.arange(ids.shape[1]))  # (N, T, WIDTH)
        q, k, v = self.qkv(x).unflatten(2, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        heads = F.scaled_dot_product_attention(q, k, v, is_causal=True)  # (N, HEADS, T, E)
        x = x + self.mix(heads.transpose(1, 2).flatten(2))
        scores: Tensor = self.head(x + self.perceptron(x))  # (N, T, letters)
        return scores


def train(say: Say) -> None:
    letters = sorted(set(TEXT))
    ids = tensor([letters.index(letter) for letter in TEXT * 2])
    model, examples = GPT(len(letters)), ids.unfold(0, CONTEXT + 1, 1)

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
    {causal_mask: check_mask, attention_weights: check_weights, _attention: check_attention},
    train,
    imports=("import math",),
)
