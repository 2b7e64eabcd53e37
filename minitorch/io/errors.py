"""The errors for a file that cannot be loaded."""


class BadFile(Exception):
    """Says what is wrong with a file, for code that does not know the file's name."""


def unreadable(name: object, cause: str) -> RuntimeError:
    return RuntimeError(f"cannot load {name}: {cause}")
