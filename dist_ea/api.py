"""The commands, for Python. Each imports what it needs only when it is called."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dist_ea.config import Settings
    from dist_ea.graph import Problem

Location = str | PathLike[str]


def align(
    source: Location,
    target: Location,
    *,
    out: Location,
    seeds: Location | None = None,
    validation: Location | None = None,
    non_matches: Location | None = None,
    settings: "Settings | None" = None,
) -> Path:
    """Aligns two graphs into the run folder `out`, and returns the path of its `links.tsv`."""
    from dist_ea.config import Settings
    from dist_ea.formats.results import LINKS
    from dist_ea.pipeline import open_pipeline
    from dist_ea.reading import read_problem
    from dist_ea.runtime import open_executor
    from dist_ea.sizing import check_inputs_fit
    from dist_ea.store import located

    chosen = settings or Settings()
    given = {"source": source, "target": target, "seeds": seeds}
    given |= {"validation": validation, "non_matches": non_matches}

    def read() -> "Problem":
        files = {name: located(path) for name, path in given.items() if path is not None}
        check_inputs_fit(files.values(), chosen)
        return read_problem(**files, settings=chosen)

    folder = located(out)
    with (
        open_executor(chosen.runtime) as executor,
        open_pipeline(folder.absolute(), chosen, executor) as pipeline,
    ):
        pipeline.run(read, {name: str(path) for name, path in given.items() if path is not None})
    return folder / LINKS


def benchmark(
    dataset: Location, *, out: Location, settings: "Settings | None" = None
) -> dict[str, Any]:
    """Aligns and scores a benchmark, and returns what it wrote to `metrics.json`."""
    from dist_ea.benchmarking import Benchmark
    from dist_ea.config import Settings
    from dist_ea.runtime import open_executor
    from dist_ea.store import located

    chosen = settings or Settings()
    with open_executor(chosen.runtime) as executor:
        return Benchmark(located(dataset), chosen, executor).run(located(out).absolute())


def evaluate(run: Location, gold: Location, *, partial: bool = False) -> dict[str, Any]:
    """Scores a finished run against gold links. Its seeds count neither way."""
    from dist_ea.evaluation.scoring import score_run
    from dist_ea.store import located

    return score_run(located(run), located(gold), partial)


def generate(*, entities: int, out: Location, random_seed: int = 0) -> None:
    """Writes a made-up pair of graphs, with seeds and gold links, into the folder `out`."""
    from dist_ea import generation
    from dist_ea.generation.recipe import Recipe
    from dist_ea.generation.writing import write_pair
    from dist_ea.store import located

    folder = located(out)
    write_pair(generation.generate(Recipe(entities=entities, random_seed=random_seed)), folder)
