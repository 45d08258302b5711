"""`links.tsv`, `candidates.parquet` and `schema.tsv`, in the user's own ids."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from dist_ea.errors import InputError
from dist_ea.formats.inputs import Input
from dist_ea.formats.iris import NAME_FROM_IRI, NAME_FROM_IRI_AS_SHOWN, SIDES
from dist_ea.formats.text import Lines
from dist_ea.graph import TEXT, Problem, positions
from dist_ea.matching.alignment import Alignment, ScoredPairs
from dist_ea.store import replacing, slices

LINKS, CANDIDATES, SCHEMA = "links.tsv", "candidates.parquet", "schema.tsv"
REPORT = "report.html"
_ROWS_AT_ONCE = 2**19
_NUMBER = r"^-?\d+(\.\d+)?([eE][-+]?\d+)?$"


def write(run: Path, alignment: Alignment, problem: Problem) -> None:
    _write_candidates(run, alignment.candidates, problem)
    links = named(alignment.links, problem)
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
        return named(pairs, problem).add_column(1, "rank", ranks[rows])

    with (
        replacing(run / CANDIDATES) as draft,
        pq.ParquetWriter(draft, table(slice(0, 0)).schema) as parquet,
    ):
        for rows in slices(len(ranks), _ROWS_AT_ONCE):
            parquet.write_table(table(rows))


def shown_schema(schema: pa.Table) -> pa.Table:
    for side in SIDES:
        names = pc.replace_substring(schema[side], NAME_FROM_IRI, NAME_FROM_IRI_AS_SHOWN)
        schema = schema.set_column(schema.column_names.index(side), side, names)
    return schema


def write_schema(run: Path, schema: pa.Table) -> None:
    rows = [schema.column_names, *(row.values() for row in shown_schema(schema).to_pylist())]
    with replacing(run / SCHEMA) as draft:
        lines = ("\t".join(map(_cell, row)) + "\n" for row in rows)
        draft.write_text("".join(lines), encoding="utf-8")


def _cell(content: object) -> str:
    """On one line, and not a formula to a spreadsheet. A table's headings can be any text."""
    text = " ".join(str(content).split())
    return f"'{text}" if text.startswith(("=", "+", "-", "@", '"')) else text


def links_table(run: Path) -> pa.Table:
    return _links(run)[0]


def read_links(run: Path, problem: Problem) -> ScoredPairs:
    table, lines = _links(run)
    links = _numbered(table, problem)
    lines.require((links.ends() >= 0).all(axis=1), "this link is not between entities of the run")
    return links


def candidates_table(run: Path) -> pa.Table:
    try:
        return pq.ParquetFile(pa.BufferReader((run / CANDIDATES).read_bytes())).read()
    except (OSError, pa.ArrowInvalid):
        raise InputError(f"{run / CANDIDATES}: missing or damaged; run again") from None


def read_candidates(run: Path, problem: Problem) -> ScoredPairs:
    return _numbered(candidates_table(run), problem)


def named(pairs: ScoredPairs, problem: Problem) -> pa.Table:
    return pa.table(
        {
            "source": problem.source.entities.take(pairs.sources),
            "target": problem.target.entities.take(pairs.targets),
            "confidence": pairs.confidences,
        }
    )


def _links(run: Path) -> tuple[pa.Table, Lines]:
    lines = Input(run / LINKS).read_lines().after(1)
    names = ["source", "target", "confidence"]
    sources, targets, confidences = lines.fields(*names)
    lines.require(pc.match_substring_regex(confidences, _NUMBER), "the confidence is not a number")
    return pa.table([sources, targets, confidences.cast(pa.float64())], names), lines


def _numbered(pairs: pa.Table, problem: Problem) -> ScoredPairs:
    return ScoredPairs(
        positions(pairs["source"], problem.source.entities),
        positions(pairs["target"], problem.target.entities),
        np.asarray(pairs["confidence"]),
    )
