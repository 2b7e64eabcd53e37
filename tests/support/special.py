"""Special functions of one number, by slow and plain methods that minitorch does not use."""

import math


def erfinv(x):
    """By bisection."""
    if not 0 < abs(x) < 1:
        return x * math.inf if abs(x) == 1 else 0.0 if x == 0 else math.nan
    low, high = 0.0, 7.0
    for _ in range(100):
        y = (low + high) / 2
        is_below = math.erf(y) < abs(x) if abs(x) < 0.5 else math.erfc(y) > 1 - abs(x)
        low, high = (y, high) if is_below else (low, y)
    return math.copysign(y, x)


def lgamma(x):
    return math.inf if math.isinf(x) or (x <= 0 and x == int(x)) else math.lgamma(x)


def polygamma(n, x):
    """By its series, with the terms after the first 2,000 replaced by an integral."""
    end = x + 2000 - 0.5
    rest = end**-n / n if n else -math.log(end)
    rest -= (n + 1) / 24 * end ** -(n + 2)
    series = math.fsum((x + k) ** -(n + 1) for k in range(2000))
    return (-1) ** (n + 1) * math.factorial(n) * (series + rest)
