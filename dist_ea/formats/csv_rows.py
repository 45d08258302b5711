"""A CSV file as columns of text: its separator and header found, its title left out."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dist_ea.errors import InputError
from dist_ea.formats.inputs import Input
from dist_ea.formats.text import LONGEST_TITLE, Lines, split_lines
from dist_ea.graph import TEXT
from dist_ea.terminal import notice

_SEPARATORS = "\t;,|"
_SAMPLE_ROWS = 100
_ROWS_PER_BLOCK = 10_000
_CAUSES = {
    "unexpected end of data": "a quote in this row is never closed",
    "expected after": "text follows a closing quote (double each quote inside a cell)",
}

Row = tuple[int, list[str]]  # its first line, and its cells
HeaderTest = Callable[[list[str]], bool]


@dataclass(frozen=True)
class Sheet:
    headings: list[str]
    header_line: int
    columns: list[pa.Array]
    lines: Lines  # where each row begins

    def where(self, keep: np.ndarray) -> "Sheet":
        columns = [cells.filter(keep) for cells in self.columns]
        return replace(self, columns=columns, lines=self.lines.where(keep))


def read(file: Input, is_known_header: HeaderTest) -> Sheet:
    path = file.path
    # A strict reader notices a quote left open, but refuses spaces after the last one.
    text = re.sub(r'(?m)" +$', '"', file.read_text()).encode()
    # The limit is the process's own, so it is only ever raised.
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    separator = max(_SEPARATORS, key=lambda mark: _fit(path, text, mark, is_known_header))
    numbers, blocks = _blocks(_rows(path, text, separator))
    top = list(islice(_rows(path, text, separator), LONGEST_TITLE))
    start = _header_row(top, is_known_header)
    if start is None:
        raise InputError(f"{path}: expected a header of two or more columns, and rows below it")
    header_line, headings = top[start]
    is_data = np.concatenate([_is_data(block, headings) for block in blocks.chunks])
    is_data[: start + 1] = False
    if not is_data.any():
        raise InputError(f"{path}: holds no rows below its header")
    blocks, numbers = blocks.filter(is_data), numbers[is_data]
    lines = Lines(path, split_lines(text).take(numbers - 1), numbers)
    return Sheet(headings, header_line, _columns(blocks, headings, lines), lines)


def _blocks(rows: Iterator[Row]) -> tuple[np.ndarray, pa.ChunkedArray]:
    """Line numbers and lists of cells. In Python's lists they would take several times the room."""
    numbers, blocks = [np.zeros(0, dtype=np.int64)], []
    while block := list(islice(rows, _ROWS_PER_BLOCK)):
        numbers.append(np.array([line for line, _ in block]))
        blocks.append(pa.array([cells for _, cells in block], pa.list_(TEXT)))
    return np.concatenate(numbers), pa.chunked_array(blocks, pa.list_(TEXT))


def _rows(path: Path, text: bytes, separator: str, strict: bool = True) -> Iterator[Row]:
    """Those that are not empty."""
    file = io.TextIOWrapper(io.BytesIO(text), "utf-8")
    reader = csv.reader(file, delimiter=separator, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for cells in reader:
            if any(cells := [cell.strip() for cell in cells]):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        cause = next((ours for its, ours in _CAUSES.items() if its in str(error)), str(error))
        raise InputError.at(path, line, cause) from None


def _fit(path: Path, text: bytes, separator: str, is_known_header: HeaderTest) -> tuple[bool, int]:
    """The right separator brings out a header, and splits every row."""
    rows = list(islice(_rows(path, text, separator, strict=False), _SAMPLE_ROWS))
    start = _header_row(rows[:LONGEST_TITLE], is_known_header)
    has_header = start is not None and is_known_header(rows[start][1])
    return has_header, sum(len(cells) > 1 for _, cells in rows)


def _header_row(rows: list[Row], is_known_header: HeaderTest) -> int | None:
    """The first row of several cells, unless a known header stands out from the rows above it."""
    first, widest = None, 0
    for row, (line, cells) in enumerate(rows):
        is_index_and_one = len(cells) == 2 and not cells[0]  # an index has no heading
        if sum(map(bool, cells)) < 2 and not is_index_and_one:
            continue
        is_after_gap = row > 0 and line > rows[row - 1][0] + 1
        is_remark = cells[0].startswith("# ")
        if is_remark and any(_width(below) > _width(cells) for _, below in rows[row:]):
            continue
        if is_known_header(cells) and (_width(cells) > widest or is_after_gap):
            return row
        if not is_remark:
            first, widest = row if first is None else first, max(widest, _width(cells))
    return first


def _width(cells: list[str]) -> int:
    """Up to the last one that is filled."""
    return max(column for column, cell in enumerate(cells, start=1) if cell)


def _is_data(rows: pa.ListArray, headings: list[str]) -> np.ndarray:
    """Neither a comment nor the header, which files that were joined repeat."""
    first = pc.list_element(rows, 0)
    is_suspect = np.asarray(pc.or_(pc.equal(first, headings[0]), pc.starts_with(first, "# ")))
    is_data = ~is_suspect
    is_data[is_suspect] = [
        cells != headings and (not cells[0].startswith("# ") or any(cells[1:]))
        for cells in rows.filter(is_suspect).to_pylist()
    ]
    return is_data


def _columns(rows: pa.ChunkedArray, headings: list[str], lines: Lines) -> list[pa.Array]:
    width = len(headings)
    surplus = pc.binary_join(pc.list_slice(rows, width), pa.scalar("", TEXT))
    lines.require(
        pc.equal(surplus, ""),
        f"more cells than the {width} headings (put quotes around a cell with a separator)",
    )
    counts = np.asarray(pc.list_value_length(rows))
    lines.require(counts > 1, f"expected {width} cells, found one")
    if (is_short := counts < _width(headings)).any():
        notice(
            f"{lines.path}: took the missing last cells of {is_short.sum():,} rows as empty, "
            f"the first on line {lines.numbers[is_short.argmax()]}"
        )
    return [
        pa.concat_arrays([_cells(block, column) for block in rows.chunks])
        for column in range(width)
    ]


def _cells(rows: pa.ListArray, column: int) -> pa.Array:
    """Empty where a row is too short."""
    offsets = np.asarray(rows.offsets)
    places = offsets[:-1] + column
    return rows.values.take(pa.array(places, mask=places >= offsets[1:])).fill_null("")
