"""Times each command as a whole process, through the command line and the Python API.

    python tools/speed.py example hub --scale 0.1 --set encoder.name=none
    python tools/speed.py FOLDER --commands align --set 'benchmark.without=[attributes]'

A benchmark's folder is aligned by `benchmark`. Embeddings are exported only if the run made some,
as with `--set match=nearest`. Peak memory is that of the largest process, so it leaves out Ray's.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict, dataclass, field, replace
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import Any, get_args

import yaml
from speed_inputs import SHAPES

import dist_ea
from dist_ea.api import Format

CASES = ("example", *SHAPES)
COMMANDS = ("help", "generate", "inspect", "align", "evaluate", "explain", "export")
INTERFACES = ("cli", "api")
_BASES = {f"{side}_base": f"http://example.org/{side}/" for side in ("source", "target")}
_RSS_BYTES = 1 if sys.platform == "darwin" else 1024


@dataclass
class Timing:
    case: str
    command: str
    interface: str
    seconds: float
    peak_memory_mb: int
    f1: float | None = None
    stages: dict[str, dict[str, float]] = field(default_factory=dict)
    error: str | None = None

    def row(self) -> str:
        stages = ", ".join(f"{name} {stage['seconds']:.2f}" for name, stage in self.stages.items())
        f1 = "" if self.f1 is None else f"{self.f1:.3f}"
        note = f"failed: {self.error}".replace("|", r"\|") if self.error else stages
        cells = self.case, self.command, self.interface, f"{self.seconds:.2f}", self.peak_memory_mb
        return f"| {' | '.join(map(str, (*cells, f1, note)))} |"


@dataclass
class Trial:
    """One case through one interface."""

    case: str
    interface: str
    scratch: Path
    choices: argparse.Namespace

    def timings(self, pair: Path | None) -> Iterator[Timing]:
        """Without a pair, the case is a benchmark's folder."""
        wanted, run = set(self.choices.commands), self.scratch / "run"
        shape = SHAPES.get(self.case)
        if "generate" in wanted and shape and shape.knobs == {} and not shape.change:
            size = {"entities": shape.size(self.choices.scale), "random_seed": shape.random_seed}
            yield self.time("generate", out=self.scratch / "generated", **size)
        if "inspect" in wanted and pair:
            yield self.time("inspect", pair / "source.nt")
        if not wanted & {"align", "evaluate", "explain", "export"}:
            return
        if self.choices.cold:
            yield self.align(pair, run, is_cold=True)
        yield (aligned := self.align(pair, run))
        if aligned.error:
            return
        if "evaluate" in wanted and pair:
            yield self.time("evaluate", run, pair / "gold.tsv")
        if "explain" in wanted and (source := _linked_source(run)):
            yield self.time("explain", run, source)
        for format in get_args(Format) if "export" in wanted else ():
            if format != "embeddings" or "train" in aligned.stages:
                timing = self.time("export", run, format=format, **_BASES)
                yield replace(timing, command=f"export {format}")

    def align(self, pair: Path | None, run: Path, is_cold: bool = False) -> Timing:
        options = {"out": run, "settings": self.choices.set, "is_cold": is_cold}
        if pair:
            graphs = pair / "source.nt", pair / "target.nt"
            timing = self.time("align", *graphs, seeds=pair / "seeds.tsv", **options)
        else:
            timing = self.time("benchmark", self.case, **options)
        timing.command += ", empty kernel cache" * is_cold
        if not timing.error:
            for name, stage in _json(run / "run.json")["stages"].items():
                timing.stages[name] = {key: stage[key] for key in ("seconds", "peak_memory_mb")}
            timing.f1 = _f1(run, pair / "gold.tsv") if pair else _json(run / "metrics.json")["f1"]
        return timing

    def time(self, command: str, *arguments: Any, **options: Any) -> Timing:
        is_cold = options.pop("is_cold", False)
        spell = _through_cli if self.interface == "cli" else _through_api
        line = spell(command, list(map(str, arguments)), options)
        for _ in range(2 if self.choices.warm_up and not is_cold else 1):
            if "out" in options:
                shutil.rmtree(options["out"], ignore_errors=True)
            with TemporaryDirectory() as empty:
                variables = {"NUMBA_CACHE_DIR": empty} if is_cold else {}
                seconds, peak, error = _measure(line, variables, self.choices.timeout)
        return Timing(self.case, command, self.interface, seconds, peak, error=error)


def _through_cli(command: str, arguments: list[str], options: dict[str, Any]) -> list[str]:
    line = [sys.executable, "-m", "dist_ea", "--help" if command == "help" else command]
    for name, value in options.items():
        flag = "set" if name == "settings" else name.replace("_", "-")
        line += [f"--{flag}={one}" for one in (value if name == "settings" else [value])]
    return [*line, "--", *arguments] if arguments else line


def _through_api(command: str, arguments: list[str], options: dict[str, Any]) -> list[str]:
    """Here `help` stands for the import alone."""
    named = {name: str(one) if isinstance(one, Path) else one for name, one in options.items()}
    if "settings" in named:
        changes = (change.partition("=") for change in options["settings"])
        named["settings"] = {key: yaml.safe_load(value) for key, _, value in changes}
    call = "" if command == "help" else f"dist_ea.{command}(*{arguments!r}, **{named!r})"
    return [sys.executable, "-c", f"import dist_ea\n{call}"]


def _measure(
    line: list[str], variables: dict[str, str], timeout: float
) -> tuple[float, int, str | None]:
    """Seconds, peak MB, and why it failed. A child's peak starts at ours, so we must stay small."""
    with TemporaryFile("w+", errors="replace") as log:
        start = time.perf_counter()
        process = subprocess.Popen(line, stdout=log, stderr=log, env=os.environ | variables)
        (timer := threading.Timer(timeout, process.kill)).start()
        try:
            _, status, usage = os.wait4(process.pid, 0)
        finally:
            timer.cancel()
        seconds, error = time.perf_counter() - start, None
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            log.seek(0)
            cause = "out of time" if seconds >= timeout else f"status {process.returncode}"
            error = ", ".join([cause, *log.read().strip().splitlines()[-1:]])
    return round(seconds, 3), round(usage.ru_maxrss * _RSS_BYTES / 1e6), error


def _elsewhere(function: Any, *arguments: Any) -> Any:
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(function, *arguments).result()


def _f1(run: Path, gold: Path) -> float:
    return _elsewhere(dist_ea.evaluate, run, gold)["f1"]


def _json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def _linked_source(run: Path) -> str:
    """That of the least sure link, which is hardly a seed."""
    with (run / "links.tsv").open(encoding="utf-8") as lines:
        links = (line.split("\t") for line in islice(lines, 1, None))
        return min(links, key=lambda link: float(link[2]), default=[""])[0]


def timings(choices: argparse.Namespace) -> Iterator[Timing]:
    for interface in choices.interfaces if "help" in choices.commands else ():
        yield Trial("", interface, Path(), choices).time("help")
    for case in choices.cases:
        with TemporaryDirectory() as folder:
            pair = Path(dist_ea.__file__).with_name("example") if case == "example" else None
            if case in SHAPES:
                _elsewhere(SHAPES[case].write, pair := Path(folder, "pair"), choices.scale)
            for interface in choices.interfaces:
                yield from Trial(case, interface, Path(folder), choices).timings(pair)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("cases", nargs="*", default=CASES, help=f"benchmarks' folders, or {', '.join(CASES)}")
    add("--commands", nargs="+", choices=COMMANDS, default=COMMANDS)
    add("--interfaces", nargs="+", choices=INTERFACES, default=INTERFACES)
    add("--scale", type=float, default=1, help="a factor on the sizes of the generated pairs")
    add("--set", action="append", default=[], metavar="KEY=VALUE", help="a setting for aligning")
    add("--cold", action="store_true", help="also time aligning with an empty kernel cache")
    add("--warm-up", action="store_true", help="run each command once before it is timed")
    add("--timeout", type=float, default=3600, help="seconds for one command")
    add("--json", type=Path, metavar="FILE", help="also write the figures here")
    choices = parser.parse_args()
    if unknown := [case for case in choices.cases if case not in CASES and not Path(case).is_dir()]:
        parser.error(f"neither a case nor a folder: {', '.join(unknown)}")

    print("| Case | Command | Through | Seconds | Peak MB | F1 | Stages, in seconds |")
    print("| --- | --- | --- | ---: | ---: | ---: | --- |", flush=True)
    done = []
    for timing in timings(choices):
        print(timing.row(), flush=True)
        done.append(timing)
        if choices.json:
            record = {"scale": choices.scale, "set": choices.set, "cores": os.cpu_count()}
            choices.json.write_text(
                json.dumps(record | {"timings": [*map(asdict, done)]}, indent=2)
            )
    sys.exit(any(timing.error for timing in done))


if __name__ == "__main__":
    main()
