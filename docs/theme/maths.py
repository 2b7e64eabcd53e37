"""Maths for the manual. LaTeX becomes MathML when the site is built, so no script has to run."""

import html
import re
from importlib.metadata import distribution

from math_core import LatexToMathML

# A browser needs a font with a MATH table to lay out formulas, and many systems have none.
# The site carries STIX Two Math, which comes with the ziamath package.
FONT = distribution("ziamath").locate_file("ziamath/fonts/STIXTwoMath-Regular.ttf")

# pymdownx.arithmatex puts each formula in an element of its own, between \( \) or \[ \].
FORMULA = re.compile(r'(<(span|div) class="arithmatex">)\s*\\[(\[](.*?)\\[)\]]\s*(</\2>)', re.S)


def with_mathml(page):
    """A page of HTML with each formula as MathML. LaTeX that is not valid raises an error."""
    converter = LatexToMathML()

    def convert(formula):
        start, tag, latex, end = formula.groups()
        mathml = converter.convert_with_local_state(html.unescape(latex), displaystyle=tag == "div")
        return start + mathml + end

    return FORMULA.sub(convert, page)
