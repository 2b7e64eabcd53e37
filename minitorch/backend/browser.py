"""Python in a browser, where it is compiled to WebAssembly. Pyodide is such a Python.

It has one thread and one process, a small stack, and 32-bit pointers. Some packages with compiled
code have no build for it.
"""

import sys

IS_BROWSER = sys.platform == "emscripten"


def refuse(feature: str, needs: str, advice: str) -> None:
    """In a browser, raise an error for a feature that needs threads or processes."""
    if IS_BROWSER:
        raise RuntimeError(f"{feature} needs {needs}, which a browser lacks; {advice}")
