"""python -m tests.parity.tables [-v] [NAME ...]: count how far minitorch agrees with the tables.

A name is such as add, linalg, nn.Linear or optim.Adam. With -v, each disagreement is printed.
"""

import sys
from collections import Counter, defaultdict

from tests.parity.tables.entries import entries
from tests.parity.tables.verdicts import VERDICTS, worst


def show(counts):
    return ", ".join(f"{counts[verdict]} {verdict}" for verdict in VERDICTS if counts[verdict])


wanted, totals = set(sys.argv[1:]) - {"-v"}, defaultdict(Counter)
for entry in entries():
    if wanted and not any(f"{entry.name}.".startswith(f"{each}.") for each in wanted):
        continue
    samples = entry.findings() if entry.is_present() else []
    counts = Counter(worst(verdict for verdict, _ in runs) for runs in samples)
    overall = worst(counts) if entry.is_present() else "missing"
    totals[f"entries of {entry.table}"][overall] += 1
    totals[f"samples of {entry.table}"] += counts
    if overall != "agrees":
        print(f"{entry.name}: {show(counts) or overall}")
    for verdict, text in (run for runs in samples for run in runs if "-v" in sys.argv):
        if verdict != "agrees":
            print(f"  {verdict} | {entry.name} | {text}")
for part, counts in totals.items():
    print(f"{part}: {show(counts)}")
