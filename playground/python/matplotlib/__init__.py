"""The part of matplotlib that the course uses. PyPI has no build of it for a browser.

A figure only collects its data. The page draws it, in src/charts.js.
"""


def lacking(name: str) -> str:
    return (
        f"the playground has only a small part of matplotlib, which lacks {name}. It draws lines, "
        "points, bars and images; for more, download your work and install matplotlib"
    )
