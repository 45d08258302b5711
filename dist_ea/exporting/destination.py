"""An export never takes the place of a run's own file, or of one that the run read."""

import os
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

from dist_ea.errors import InputError
from dist_ea.formats import dbp15k, openea
from dist_ea.formats.results import CANDIDATES, LINKS, REPORT, SCHEMA
from dist_ea.run_record import METRICS_FILE, RUN_FILE, FinishedRun
from dist_ea.store.stages import STAGES

_OWN = (CANDIDATES, LINKS, SCHEMA, METRICS_FILE, RUN_FILE, STAGES, "values", REPORT)


def check_harmless(out: Path, run: FinishedRun) -> None:
    if out.exists() and not out.is_file():
        raise InputError(f"{out}: not a file; give the name of the file to write")
    place, folder = _resolved(str(out)), _resolved(str(run.folder))
    is_inside = place.is_relative_to(folder)
    if is_inside or (out.parent / RUN_FILE).exists():
        name = place.relative_to(folder).parts[0] if is_inside else place.name
        if name in _OWN or name.startswith(".dist-ea"):
            raise InputError(f"{out}: belongs to a run; give another name with --out")
    # An input may be a folder, and a run may lie in it.
    paths = [place] if is_inside else [place, *place.parents]
    if out.exists() and any(
        path.parts[-len(pattern.parts) :] == pattern.parts or path.match(str(pattern))
        for given in _texts([run.record["inputs"], run.settings.encoder.name])
        for pattern in _patterns(given)
        for path in paths
    ):
        raise InputError(f"{out}: is an input of the run; give another name with --out")


def _patterns(given: str) -> list[PurePosixPath]:
    """A relative path may have been given in any folder."""
    tail = PurePosixPath(*(part for part in PurePosixPath(given).parts if part != ".."))
    patterns = [path for path in (_resolved(given), tail) if path.name]
    if any(layout.SIDE_FILE.fullmatch(tail.name) for layout in (openea, dbp15k)):
        patterns += [path.with_name("*_[12]") for path in patterns]
    return patterns


def _resolved(place: str) -> PurePosixPath:
    place = place.removeprefix("file://")
    return PurePosixPath(place if "://" in place else os.path.realpath(place))


def _texts(inputs: Any) -> Iterator[str]:
    if isinstance(inputs, str):
        yield inputs
    elif isinstance(inputs, list | dict):
        for part in inputs.values() if isinstance(inputs, dict) else inputs:
            yield from _texts(part)
