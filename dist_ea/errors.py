"""The one error that users are meant to see."""

import errno
import os
from pathlib import Path


class InputError(Exception):
    """Something that the user can put right. The command line prints it without a traceback."""

    @classmethod
    def at(cls, path: Path, line: int, cause: str) -> "InputError":
        return cls(f"{path}, line {line}: {cause}")


def quoted(text: str, limit: int = 120) -> str:
    """Users' text for a message: short, with control characters escaped."""
    return repr(text if len(text) <= limit else text[:limit] + "...")


def cause_of(error: OSError) -> str:
    """The system's words for it. Remote stores give no number, only a class and their own text."""
    if isinstance(error, FileNotFoundError):
        return os.strerror(errno.ENOENT)
    return os.strerror(error.errno) if error.errno else str(error)
