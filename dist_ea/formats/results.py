"""`links.tsv`, `candidates.parquet` and `schema.tsv`, in the user's own ids."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from dist_ea.errors import InputError
from dist_ea.formats.inputs import Input
from dist_ea.graph import TEXT, Problem, positions
from dist_ea.matching.alignment import Alignment, ScoredPairs
from dist_ea.store import replacing, slices

LINKS, CANDIDATES, SCHEMA = "links.tsv", "candidates.parquet", "schema.tsv"
_ROWS_AT_ONCE = 2**19
_NUMBER = r"^-?\d+(\.\d+)?([eE][-+]?\d+)?$"


def write(run: Path, alignment: Alignment, problem: Problem) -> None:
    _write_candidates(run, alignment.candidates, problem)
    links = _table(alignment.links, problem)
    # Arrow's CSV writer would put quotes around an id that holds one.
    confidences = pc.round(links["confidence"].cast(pa.float64()), 6).cast(TEXT)
    tab = pa.scalar("\t", TEXT)
    rows = pc.binary_join_element_wise(links["source"], links["target"], confidences, tab)
    with replacing(run / LINKS) as draft, draft.open("w", encoding="utf-8") as text:
        text.write("source\ttarget\tconfidence\n")
        for part in slices(len(rows), _ROWS_AT_ONCE):
            text.writelines(f"{row}\n" for row in rows[part].to_pylist())


def _write_candidates(run: Path, candidates: ScoredPairs, problem: Problem) -> None:
    ranks = pa.array(candidates.places(), pa.int32())

    def table(rows: slice) -> pa.Table:
        pairs = candidates.where(np.arange(rows.start, rows.stop))
        return _table(pairs, problem).add_column(1, "rank", ranks[rows])

    with (
        replacing(run / CANDIDATES) as draft,
        pq.ParquetWriter(draft, table(slice(0, 0)).schema) as parquet,
    ):
        for rows in slices(len(ranks), _ROWS_AT_ONCE):
            parquet.write_table(table(rows))


def write_schema(run: Path, schema: pa.Table) -> None:
    rows = [schema.column_names, *(row.values() for row in schema.to_pylist())]
    with replacing(run / SCHEMA) as draft:
        lines = ("\t".join(map(_cell, row)) + "\n" for row in rows)
        draft.write_text("".join(lines), encoding="utf-8")


def _cell(content: object) -> str:
    """On one line, and not a formula to a spreadsheet. A table's headings can be any text."""
    text = " ".join(str(content).split())
    return f"'{text}" if text.startswith(("=", "+", "-", "@", '"')) else text


def read_links(run: Path, problem: Problem) -> ScoredPairs:
    lines = Input(run / LINKS).read_lines().after(1)
    sources, targets, confidences = lines.fields("source", "target", "confidence")
    links = np.stack(_numbered(sources, targets, problem), axis=1)
    lines.require((links >= 0).all(axis=1), "this link is not between entities of the run")
    lines.require(pc.match_substring_regex(confidences, _NUMBER), "the confidence is not a number")
    return ScoredPairs(links[:, 0], links[:, 1], np.asarray(confidences.cast(pa.float64())))


def read_candidates(run: Path, problem: Problem) -> ScoredPairs:
    try:
        table = pq.ParquetFile(pa.BufferReader((run / CANDIDATES).read_bytes())).read()
    except (OSError, pa.ArrowInvalid):
        raise InputError(f"{run / CANDIDATES}: missing or damaged; run again") from None
    sources, targets = _numbered(table["source"], table["target"], problem)
    return ScoredPairs(sources, targets, np.asarray(table["confidence"]))


def _table(pairs: ScoredPairs, problem: Problem) -> pa.Table:
    return pa.table(
        {
            "source": problem.source.entities.take(pairs.sources),
            "target": problem.target.entities.take(pairs.targets),
            "confidence": pairs.confidences,
        }
    )


def _numbered(
    sources: pa.Array, targets: pa.Array, problem: Problem
) -> tuple[np.ndarray, np.ndarray]:
    return positions(sources, problem.source.entities), positions(targets, problem.target.entities)
