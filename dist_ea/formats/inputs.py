"""A file to read, and how to read it. Every reader gets its bytes, text or lines here."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias

import pyarrow as pa
from charset_normalizer import from_bytes
from charset_normalizer.utils import iana_name

from dist_ea.config import InputSettings
from dist_ea.errors import InputError, cause_of
from dist_ea.formats.text import Lines
from dist_ea.terminal import notice

Origin: TypeAlias = Path | pa.Table

_WESTERN = "Windows-1252"
_UNICODE = ("utf_8", "utf_16", "utf_32")


@dataclass(frozen=True)
class Input:
    path: Path
    settings: InputSettings = field(default_factory=InputSettings)

    def __str__(self) -> str:
        return str(self.path)

    @property
    def name(self) -> str:
        """That of the content: `a.nt` for `a.nt.gz`."""
        return self.path.name

    @property
    def suffix(self) -> str:
        return Path(self.name).suffix.lower()

    def beside(self, name: str) -> "Input":
        return Input(self.path.with_name(name), self.settings)

    def read_bytes(self) -> bytes:
        with reaching(self.path):
            return self.path.read_bytes()

    def read_text(self) -> str:
        return decoded(self.read_bytes(), self.path, self.settings.encoding)

    def read_lines(self) -> Lines:
        return Lines.of(self.path, self.read_text().encode())


def decoded(raw: bytes, path: Path, declared: str | None = None) -> str:
    """Unicode if the bytes allow it, and otherwise one legacy encoding. Lines end in `\\n`.

    Left to guess, the library takes Western names for Polish ones, odd UTF-8 for something else,
    and a table for another encoding than its links.
    """
    allowed = [*_UNICODE, iana_name(declared or _WESTERN, strict=False)]
    readings = from_bytes(raw, cp_isolation=allowed, threshold=math.inf, preemptive_behaviour=False)
    reading = min(readings, key=lambda reading: allowed.index(reading.encoding), default=None)
    if reading is None or "\0" in str(reading)[:8]:
        expected = declared or f"UTF-8 or {_WESTERN}"
        raise InputError(f"{path}: this is not {expected} text; save it as UTF-8")
    if reading.encoding not in _UNICODE and not declared:
        notice(f"{path}: not UTF-8, so read as {_WESTERN}")
    text = str(reading)
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


@contextmanager
def reaching(path: Path) -> Iterator[None]:
    """In a remote store, even asking whether a file exists may be refused."""
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: {cause_of(error)}") from None
