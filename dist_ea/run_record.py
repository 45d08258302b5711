"""`run.json`: what a run was given, and what each of its stages took."""

import json
import platform
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import Any

from dist_ea.config import Settings
from dist_ea.errors import InputError
from dist_ea.graph import Problem
from dist_ea.store import FORMAT_VERSION, load_problem, write_json

RUN_FILE, METRICS_FILE = "run.json", "metrics.json"
_PACKAGES = (
    "dist-ea",
    "torch",
    "deepspeed",
    "ray",
    "transformers",
    "faiss-cpu",
    "faiss-gpu",
    "zarr",
)


def write_record(
    run: Path, settings: Settings, inputs: dict[str, Any], stages: dict[str, dict[str, Any]]
) -> None:
    versions = {"python": platform.python_version()}
    for package in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    record = {
        "format_version": FORMAT_VERSION,
        "versions": versions,
        "inputs": inputs,
        "settings": settings.model_dump(mode="json"),
        "stages": stages,
    }
    write_json(run / RUN_FILE, record)


def problem_of(run: Path) -> Problem:
    """The graphs and seeds of a finished run."""
    try:
        record = json.loads((run / RUN_FILE).read_bytes())
        if record["format_version"] > FORMAT_VERSION:
            raise InputError(f"{run}: written by a newer dist-ea; upgrade to open it")
        return load_problem(run / "stages" / record["stages"]["read"]["folder"])
    except (OSError, ValueError, KeyError):
        raise InputError(f"{run}: not the folder of a finished run") from None
