"""CSV: a table with a row for each entity, or triples if the header says so."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dist_ea.errors import InputError, quoted
from dist_ea.formats import csv_rows, tsv
from dist_ea.formats.csv_rows import Sheet
from dist_ea.formats.inputs import Input
from dist_ea.formats.text import bare_ids, heading_order, id_shapes
from dist_ea.graph import TEXT, Triples, positions, triple_table
from dist_ea.terminal import notice

_ID = re.compile(r"(?i)[\W_]*id[\W_]*")
# Such a column may as well refer to another table, so it has to be unique.
_LIKE_ID = re.compile(
    r"(?i:(\w+[ _.:-])?(id|identifier|[ui]ri|[gu]uid)|(\w+_)?key|id_\D+)|\w*[a-z]I[Dd]|id[A-Z]\D*"
)
_NAME = re.compile(r"(?i).*(name|title|label)")
_TOTAL = re.compile(r"(?i)((grand )?totals?|sum):?")
_SURELY_TRIPLES = ({"subject", "predicate", "object"}, {"head", "relation", "tail"})


def read(file: Input) -> Triples:
    path, sheet = file.path, csv_rows.read(file, _is_known_header)
    named = [column for column, heading in enumerate(sheet.headings) if heading]
    for column, cells in enumerate(sheet.columns):
        if column and column not in named:
            sheet.lines.require(
                pc.equal(cells, ""),
                f"column {column + 1} has no heading on line {sheet.header_line}",
            )
    if order := _triple_order(sheet.headings):
        subjects, predicates, objects = (named[column] for column in order)
        ids = _ids(sheet, subjects, "subject"), _ids(sheet, predicates, "predicate")
        return tsv.mixed(path, *ids, sheet.columns[objects])
    if any(names <= {heading.lower() for heading in sheet.headings} for names in _SURELY_TRIPLES):
        cause = "triples have three columns; remove the others"
        raise InputError.at(path, sheet.header_line, cause)
    return _entities(sheet, named)


def _entities(sheet: Sheet, named: list[int]) -> Triples:
    path, key = sheet.lines.path, _id_column(sheet)
    sheet = _without_totals(sheet, key)
    ids = _ids(sheet, key, "id")
    if (is_repeat := positions(ids, ids) != np.arange(len(ids))).any():
        notice(
            f"{path}: {is_repeat.sum():,} rows repeat an id and add their values to its entity, "
            f"the first on line {sheet.lines.numbers[is_repeat.argmax()]}"
        )
    if key and not sheet.headings[0] and pc.not_equal(sheet.columns[0], "").true_count:
        notice(f"{path}: left out the first column, which has no heading")
    facts = [Triples().facts]
    for column in named:
        heading, cells = sheet.headings[column], sheet.columns[column]
        if column != key or _NAME.fullmatch(heading):
            attribute = pa.repeat(pa.scalar(" ".join(heading.split()), TEXT), len(ids))
            facts.append(triple_table(ids, attribute, cells).filter(pc.not_equal(cells, "")))
    return Triples(facts=pa.concat_tables(facts), listed_entities=ids, ids_may_be_names=False)


def _without_totals(sheet: Sheet, key: int) -> Sheet:
    """Among numbered ids alone, since elsewhere Total may be a name."""
    ids = sheet.columns[key]
    is_numbered = np.asarray(pc.match_substring_regex(ids, r"\d"))
    if len(ids) > 1 and is_numbered[:-1].all() and _TOTAL.fullmatch(ids[-1].as_py()):
        notice(f"{sheet.lines.path}: left out the totals on line {sheet.lines.numbers[-1]}")
        return sheet.where(is_numbered)
    return sheet


def _is_known_header(cells: list[str]) -> bool:
    return bool(_triple_order(cells)) or any(
        _ID.fullmatch(cell) or _LIKE_ID.fullmatch(cell) for cell in cells
    )


def _triple_order(headings: list[str]) -> list[int] | None:
    named = [heading for heading in headings if heading]
    return heading_order(named, tsv.HEADINGS) if len(named) == 3 else None


def _id_column(sheet: Sheet) -> int:
    path, headings = sheet.lines.path, sheet.headings
    for column, heading in enumerate(headings):
        if _ID.fullmatch(heading):
            return column
    alike = [column for column, heading in enumerate(headings) if _LIKE_ID.fullmatch(heading)]
    first = next(
        (i for i, cells in enumerate(sheet.columns) if pc.not_equal(cells, "").true_count), 0
    )
    for column in (*alike, first):
        cells, heading = sheet.columns[column], headings[column]
        if len(pc.unique(cells.filter(pc.not_equal(cells, "")))) < len(cells):
            continue
        shape = id_shapes(pa.array([heading], TEXT))
        if "://" in heading or pc.is_in(shape, value_set=id_shapes(cells)).true_count:
            cause = f"expected a header, but {quoted(heading)} looks like an id"
            raise InputError.at(path, sheet.header_line, cause)
        notice(f"{path}: took the ids from column {column + 1}, {quoted(heading)}")
        return column
    raise InputError.at(
        path,
        sheet.header_line,
        f"no column is called id, and {quoted(headings[first])} has empty or repeated cells; "
        "add an id column or, for triples, the header subject,predicate,object",
    )


def _ids(sheet: Sheet, column: int, what: str) -> pa.Array:
    ids = bare_ids(sheet.columns[column])
    sheet.lines.require(pc.not_equal(ids, ""), f"the {what} is empty")
    has_control = pc.match_substring_regex(ids, r"[\x00-\x1f]")
    sheet.lines.require(pc.invert(has_control), f"the {what} holds a tab or a line break")
    return ids
