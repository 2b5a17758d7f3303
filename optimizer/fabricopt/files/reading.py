"""Reading a user's files, and saying where in them a mistake is."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from fabricopt.errors import InputError

FilePath = str | os.PathLike[str]
Sources = FilePath | Iterable[FilePath]

# With every encoding allowed, one accented letter in a short file would be a matter of chance.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")


@contextmanager
def errors_at(where: object) -> Iterator[None]:
    """Turns a ValueError that gives a cause and a fix into an InputError that gives the place."""
    try:
        yield
    except ValueError as error:
        raise InputError(f"{where}: {error}") from None


def paths_of(sources: Sources) -> list[Path]:
    listed = [sources] if isinstance(sources, str | os.PathLike) else sources
    return [Path(os.path.expanduser(source)) for source in listed]


def read_bytes(path: Path, most: int = -1) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(most)
    except OSError as error:
        raise InputError(f"cannot be read ({error.strerror}). Check the path.") from None


def decode(data: bytes) -> str:
    """Binary data comes back with its NULs, so that the caller can refuse it."""
    return data.decode(encoding_of(data), errors="replace")


def encoding_of(data: bytes) -> str:
    if data.isascii() and b"\0" not in data:  # chardet would take a sixth of a short solve to load
        return "utf-8"
    import chardet

    found = chardet.detect(data, include_encodings=_ENCODINGS, max_bytes=len(data) + 1)
    return found["encoding"] or "utf-8"
