"""Dependencies that are imported when they are first needed, since a browser may lack them."""

from typing import Any

from minitorch.backend import browser


def _missing(package: str, feature: str, otherwise: str) -> ImportError:
    if browser.IS_BROWSER:
        return ImportError(f"{feature} needs {package}, which is not in this browser; {otherwise}")
    return ImportError(f"{feature} needs a package: pip install {package}")


def ml_dtypes() -> Any:
    """Importing it also adds bfloat16 to NumPy's dtypes."""
    try:
        import ml_dtypes
    except ImportError as error:
        raise _missing("ml_dtypes", "bfloat16", "use float16 or float32") from error
    return ml_dtypes


def safetensors() -> Any:
    """The package, with its `numpy` module."""
    try:
        import safetensors.numpy
    except ImportError as error:
        otherwise = "PyTorch's format works without it: save(..., format='torch')"
        raise _missing("safetensors", "a safetensors file", otherwise) from error
    return safetensors
