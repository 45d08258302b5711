"""Measures what a review gains, with a benchmark's gold links answering for the reviewer.

After a first run, the gold says yes or no to the pairs of the review queue, and a second run takes
those decisions. Another takes as many on the best candidates of random entities.
"""

import argparse
import json
from dataclasses import replace
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory

import numpy as np

from dist_ea.config import Settings, load_settings
from dist_ea.errors import InputError
from dist_ea.evaluation.metrics import rank_metrics, ranks_among
from dist_ea.evaluation.protocol import Protocol, blind_to_names
from dist_ea.findings import Findings
from dist_ea.formats import dataset, results
from dist_ea.graph import Problem, distinct_rows, is_among
from dist_ea.pipeline import open_pipeline
from dist_ea.review import review_queue
from dist_ea.run_record import FinishedRun
from dist_ea.runtime import open_executor


def best_of_random_entities(findings: Findings, count: int, random_seed: int) -> np.ndarray:
    best = findings.candidates.where(findings.candidates.places() == 1).ends()
    unknown = best[~is_among(best, findings.problem.known_links)]
    return np.random.default_rng(random_seed).permutation(unknown)[:count]


def answered(problem: Problem, asked: np.ndarray, gold: np.ndarray) -> Problem:
    is_right = is_among(asked, gold)
    return replace(
        problem,
        seeds=distinct_rows(np.concatenate([problem.seeds, asked[is_right]])),
        non_matches=distinct_rows(np.concatenate([problem.non_matches, asked[~is_right]])),
        decisions=np.column_stack([asked, is_right]),
    )


def measure(protocol: Protocol, fold: int, out: Path) -> dict[str, float]:
    """Hits@1 over the same test links each time, the answered ones included."""
    settings, gold = blind_to_names(protocol.settings), protocol.test_links(fold)

    def hits(problem: Problem) -> float:
        with (
            open_executor(settings.runtime) as executor,
            open_pipeline(out.absolute(), settings, executor) as pipeline,
        ):
            pipeline.run(lambda: problem, {"fold": fold})
        return rank_metrics(ranks_among(results.read_candidates(out, problem), gold))["hits_at_1"]

    scores = {"before": hits(problem := protocol.problem(fold))}
    findings = Findings.of(FinishedRun(out))
    questions = {
        "queue": review_queue(findings, settings.review_pairs).ends(),
        "random": best_of_random_entities(findings, settings.review_pairs, fold),
    }
    scores |= {name: hits(answered(problem, asked, gold)) for name, asked in questions.items()}
    return scores | {"lead": scores["queue"] - scores["random"]}


def over_folds(folder: Path, folds: int, settings: Settings) -> dict[str, dict[str, float]]:
    protocol = Protocol(dataset.read(folder), settings)
    with TemporaryDirectory() as out:
        rows = {str(fold): measure(protocol, fold, Path(out)) for fold in range(1, folds + 1)}
    return rows | {"mean": {name: mean(row[name] for row in rows.values()) for name in rows["1"]}}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path, help="a benchmark's folder; only its edges are used")
    parser.add_argument("--seed-share", type=float, default=0.01)
    parser.add_argument("--answers", type=int, default=300)
    parser.add_argument("--folds", type=int, choices=range(1, 6), default=3)
    options = parser.parse_args()
    changes = {"benchmark.without": ["attributes"], "benchmark.seed_share": options.seed_share}
    try:
        settings = load_settings(changes=changes | {"review_pairs": options.answers})
        print(json.dumps(over_folds(options.dataset, options.folds, settings), indent=2))
    except InputError as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
