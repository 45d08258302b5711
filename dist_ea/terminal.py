"""Notices and progress on standard error: bars in a terminal, plain lines elsewhere."""

import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console, RenderableType
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

SECONDS_BETWEEN_PLAIN_LINES = 15
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def is_under_torchrun() -> bool:
    return "TORCHELASTIC_RUN_ID" in os.environ


def is_first_rank() -> bool:
    return not is_under_torchrun() or os.environ["RANK"] == "0"


def printable(text: str) -> str:
    """On one line, with nothing that a terminal would obey and no change of writing direction."""
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def _console() -> Console:
    return Console(
        stderr=True, quiet=not is_first_rank(), markup=False, emoji=False, highlight=False
    )


def notice(text: str) -> None:
    _console().print(printable(text), soft_wrap=True)


def show(result: RenderableType) -> None:
    """On standard output."""
    Console(markup=False, emoji=False, highlight=False).print(result)


@contextmanager
def progress(label: str, total: int) -> Iterator[Callable[..., None]]:
    """Yields `advance(steps=1, note=None)`."""
    console = _console()
    bar = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        TextColumn("{task.fields[note]}", markup=False),
        console=console,
        disable=not console.is_terminal,
    )
    task = bar.add_task(label, total=total, note="")
    last_line = time.monotonic()

    def advance(steps: int = 1, note: str | None = None) -> None:
        nonlocal last_line
        state = bar.tasks[0]
        bar.update(task, advance=steps, note=note or state.fields["note"])
        if bar.disable and time.monotonic() - last_line > SECONDS_BETWEEN_PLAIN_LINES:
            last_line = time.monotonic()
            notice(f"{label} {state.completed:.0f}/{total} {state.fields['note']}".rstrip())

    with bar:
        yield advance
