"""Files of links: two columns of ids, with or without a header."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dist_ea.errors import InputError, quoted
from dist_ea.formats.inputs import Input
from dist_ea.formats.text import Lines, bare_ids, first_false, id_shapes
from dist_ea.graph import Graph, distinct_rows, positions
from dist_ea.terminal import notice

_HEADINGS = ("source", "target")


@dataclass(frozen=True)
class LinkFile:
    lines: Lines
    sources: pa.Array
    targets: pa.Array
    may_have_header: bool = True

    def without_header(self, source: Graph, target: Graph) -> "LinkFile":
        """A first row is a header if it names no entity, and is not written like an id either."""
        cells = pa.concat_arrays([self.sources[:1], self.targets[:1]])
        below = pa.concat_arrays([self.sources[1:2], self.targets[1:2]])
        if (
            not self.may_have_header
            or any((positions(cells, graph.entities) >= 0).any() for graph in (source, target))
            or pc.match_substring_regex(cells, r"^\d+$|:\S").true_count
            or pc.is_in(id_shapes(cells), value_set=id_shapes(below)).true_count
        ):
            return self
        if cells.to_pylist() != ["source", "target"]:
            notice(f"{self.lines.path}: took {quoted(self.lines.text[0].as_py())} as a header")
        if len(self.lines) == 1:
            raise InputError(f"{self.lines.path}: holds no links")
        return LinkFile(self.lines.after(1), self.sources[1:], self.targets[1:])

    def numbered(self, source: Graph, target: Graph) -> np.ndarray:
        """One row a line, with -1 for an id that its graph lacks."""
        rows = _numbered(self.sources, self.targets, source, target)
        swapped = _numbered(self.targets, self.sources, source, target)
        if (swapped >= 0).all(axis=1).mean() > 0.5 > (rows >= 0).all(axis=1).mean():
            raise self.lines.error(0, "the columns are swapped: the source id must come first")
        return rows

    def seeds(self, source: Graph, target: Graph, many: bool) -> np.ndarray:
        """Links to learn from: every id is known and, unless `many`, has one partner."""
        file = self.without_header(source, target)
        rows = file.numbered(source, target)
        if (row := first_false((rows >= 0).all(axis=1))) is not None:
            side, ids = ("source", file.sources) if rows[row, 0] < 0 else ("target", file.targets)
            raise file.lines.error(
                row, f"{quoted(ids[row].as_py())} is not an entity of the {side} graph"
            )
        if not many:
            file.lines.require(
                agrees_with_earlier(rows),
                "an entity of this link has another partner further up (--many allows that)",
            )
        return distinct_rows(rows)

    def gold(self, source: Graph, target: Graph) -> np.ndarray:
        """Links to score by. Unknown ids get numbers past the graph's own, and so are missed."""
        file = self.without_header(source, target)
        rows = file.numbered(source, target)
        is_unknown = (rows < 0).any(axis=1)
        if is_unknown.all():
            raise InputError(f"{self.lines.path}: no line names an entity of each graph")
        if is_unknown.any():
            notice(
                f"{self.lines.path}: {is_unknown.sum():,} links name an unknown entity and "
                f"count as missed, the first on line {file.lines.numbers[is_unknown.argmax()]}"
            )
        for column, ids, graph in ((0, file.sources, source), (1, file.targets, target)):
            lacks = rows[:, column] < 0
            rows[lacks, column] = len(graph.entities) + positions(ids, ids)[lacks]
        return distinct_rows(rows)


def read(file: Input) -> LinkFile:
    path, lines = file.path, file.read_lines()
    lines = lines.where(pc.match_substring_regex(lines.text, r'[^\s,;"]'))
    if not len(lines):
        raise InputError(f"{path}: holds no links")
    separator = _separator(lines.text[:100].to_pylist())
    lines = lines.without_title(separator, _HEADINGS)
    field = rf' *"(?:[^"]|"")*" *|[^{separator}]*'
    has_confidence = "confidence" in lines.text[0].as_py().split(separator)[-1].lower()
    rest = rf"(?:{separator}.*)?" if has_confidence else rf"[\s{separator}]*"
    gap = " +" if separator == " " else separator
    cells = pc.extract_regex(
        pc.utf8_trim(lines.text, " "),
        rf"^(?P<source>{field}){gap}(?P<target>{field}){rest}$",
    )
    lines.require(cells.is_valid(), "expected two columns, a source id and a target id")
    sources, targets = (bare_ids(pc.utf8_trim_whitespace(column)) for column in cells.flatten())
    lines.require(pc.and_(pc.not_equal(sources, ""), pc.not_equal(targets, "")), "an id is empty")
    if lines.heading_order(separator, _HEADINGS) == [1, 0]:
        sources, targets = targets, sources
    return LinkFile(lines, sources, targets)


def agrees_with_earlier(links: np.ndarray) -> np.ndarray:
    """Whether each link's two entities had the same partner, or none, in the rows above."""
    agrees = np.ones(len(links), dtype=bool)
    for entities in links.T:
        _, first, entity = np.unique(entities, return_index=True, return_inverse=True)
        agrees &= (links[first[entity]] == links).all(axis=1)
    return agrees


def _separator(lines: list[str]) -> str:
    """The one that most lines hold. Ids may hold the later ones, so the earliest wins a tie."""
    return max("\t;, ", key=lambda mark: sum(mark in line for line in lines) > len(lines) / 2)


def _numbered(sources: pa.Array, targets: pa.Array, source: Graph, target: Graph) -> np.ndarray:
    return np.stack(
        [
            positions(sources, source.entities[: source.linkable]),
            positions(targets, target.entities[: target.linkable]),
        ],
        axis=1,
    )
