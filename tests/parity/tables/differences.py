"""Where minitorch means to differ from PyTorch's tables. docs/differences.md tells users too."""

import re

# (the reason, the entries, and a pattern for the finding)
DELIBERATE = [
    (
        "out= takes any dtype that can hold the result, and any tensor can be resized",
        r"\S+",
        r"no error for: .*(out tensor|tensor out|not resizable).*'out':",
    ),
    (
        "either operand may be a number, and so may both; mean and std may be tensors",
        r"bitwise_\w+ pow remainder xlogy normal",
        r"no error for: .*(got \(int, int\)|must be float, not Tensor)",
    ),
    (
        "for an integer dtype, PyTorch cuts the bounds to integers, and minitorch the results",
        r"arange l\w+space\S*",
        r"int64",
    ),
    (
        "a fractional beta or alpha makes the result a float, where PyTorch cuts it to an integer",
        r"addm[mv]\S* baddbmm",
        r"output 0 is float32.*not int64",
    ),
    (
        "what cannot change the result has a gradient of 0: an overwritten value, or a triangle",
        r"index_copy cholesky_solve nn.functional.max_unpool\S+",
        r"gradient \d has -?0.0,",
    ),
    (
        "PyTorch's gradient of the CTC loss is right only after it has passed through log_softmax",
        r"nn.CTCLoss nn.functional.ctc_loss",
        r"gradient 0 has",
    ),
    ("a random draw is a constant", r"bernoulli", r"only one has gradient 0"),
    (
        "the gamma functions are exact near their poles and at infinity, where PyTorch's are not",
        r"digamma \S*polygamma\S*",
        r"gradient 0 has -?inf|gradient 0 .*float32|output 0 has -?0.0, not nan",
    ),
    (
        "beside an input of 10,000, float32 leaves each library's gradient with 3 digits",
        r"logcumsumexp",
        r"gradient 0 .*float32",
    ),
    ("one beta may be a tensor and the other a number", r"optim.AdamW?", r"no error for: betas"),
]


def is_deliberate(name, finding):
    return any(
        re.fullmatch(names.replace(" ", "|"), name) and re.search(pattern, finding)
        for _, names, pattern in DELIBERATE
    )
