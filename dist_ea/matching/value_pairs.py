"""Each value of one entity against each value of another: as text, number, date or synonym."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from dist_ea.compiled import kernel
from dist_ea.matching.pairs import Features, Pairs
from dist_ea.matching.sparse import Rows, entry, in_threads, places_in_groups
from dist_ea.matching.tokens import Tokens

_MOST_FACTS = 24
_NOT_QUITE = 0.97
_SUMMARIES = (
    "best value",
    "best rare value",
    "source values found",
    "target values found",
    "rare values found",
    "equal values",
)


class Facts(NamedTuple):
    """Each entity's rarest, sorted by attribute."""

    offsets: np.ndarray
    attributes: np.ndarray
    values: np.ndarray


class Values(NamedTuple):
    letters: Rows
    width: int
    numbers: np.ndarray
    rarity: np.ndarray
    synonyms: Rows


class ValuePairs:
    def __init__(self, tokens: Tokens, sizes: tuple[int, int]) -> None:
        self._facts = []
        for facts, size in zip(tokens.facts, sizes, strict=True):
            rarity = tokens.rarity[facts[:, 2]]
            # One attribute with many values must not crowd out the others.
            turn = places_in_groups(facts[:, 0].astype(np.int64) << 32 | facts[:, 1], rarity)
            keep = places_in_groups(facts[:, 0], rarity / (1 + turn)) < _MOST_FACTS
            entities, attributes, values = np.ascontiguousarray(facts[keep].T, np.int32)
            offsets = np.searchsorted(entities, np.arange(size + 1))
            self._facts.append(Facts(offsets, attributes, values))
        self._tokens = tokens
        self.synonyms = sparse.csr_array((len(tokens.texts), len(tokens.texts)))

    def compared(
        self, pairs: Pairs, wanted: sparse.csr_array | None
    ) -> tuple[Features, list[np.ndarray]]:
        """Summaries, and rows of (pair, source attribute, target attribute, best similarity).

        The rows cover the `wanted` attributes, or all.
        """
        letters = self._tokens.vectors["letters"]
        self.synonyms.sort_indices()
        tokens, (left, right) = self._tokens, self._facts
        values = Values(
            Rows.of(letters),
            letters.shape[1],
            tokens.numbers,
            tokens.rarity,
            Rows.of(self.synonyms),
        )
        choice = (wanted is None, Rows.of(letters if wanted is None else wanted))
        summaries, rows, similarities = in_threads(
            lambda part: _compare(part.start, part.stop, *pairs.ends, left, right, values, *choice),
            len(pairs),
        )
        return dict(zip(_SUMMARIES, summaries.T, strict=True)), [*rows.T, similarities]


@kernel
def _compare(
    start: int,
    stop: int,
    sources: np.ndarray,
    targets: np.ndarray,
    left: Facts,
    right: Facts,
    values: Values,
    wants_all: bool,
    wanted: Rows,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    letters, width, numbers, rarity, synonyms = values
    summaries = np.zeros((stop - start, len(_SUMMARIES)), np.float32)
    found, similarities = [], []
    spread = np.zeros((width, _MOST_FACTS), np.float32)
    holds = np.zeros(width, np.bool_)
    alike = np.empty((_MOST_FACTS, _MOST_FACTS), np.float32)
    for pair in range(start, stop):
        source, target = sources[pair], targets[pair]
        own = slice(left.offsets[source], left.offsets[source + 1])
        other = slice(right.offsets[target], right.offsets[target + 1])
        mine, theirs = left.values[own], right.values[other]
        if pair == start or source != sources[pair - 1]:
            _spread(mine, letters, spread, holds, True)
        for row, value in enumerate(theirs):
            alike[row, : len(mine)] = 0
            for place in range(letters.offsets[value], letters.offsets[value + 1]):
                gram = letters.columns[place]
                if holds[gram]:
                    for column in range(len(mine)):
                        alike[row, column] += letters.weights[place] * spread[gram, column]
            for column, known in enumerate(mine):
                alike[row, column] = 1 if known == value else min(alike[row, column], _NOT_QUITE)
        _summarise(alike, mine, theirs, numbers, rarity, summaries[pair - start])
        for row, value in enumerate(theirs):
            for column, known in enumerate(mine):
                if not np.isnan(numbers[value] + numbers[known]):
                    alike[row, column] = _closeness(numbers[value], numbers[known])
                else:
                    alike[row, column] = max(alike[row, column], entry(synonyms, known, value))
        first = 0
        while first < len(mine):
            attribute, last = _run(left.attributes[own], first)
            top = 0
            while top < len(theirs):
                counterpart, bottom = _run(right.attributes[other], top)
                if wants_all or entry(wanted, attribute, counterpart):
                    found.append((pair, attribute, counterpart))
                    similarities.append(alike[top:bottom, first:last].max())
                top = bottom
            first = last
        if pair + 1 == stop or source != sources[pair + 1]:
            _spread(mine, letters, spread, holds, False)
    rows = np.empty((len(found), 3), np.int64)
    for row in range(len(found)):
        rows[row, 0], rows[row, 1], rows[row, 2] = found[row]
    return summaries, rows, np.array(similarities, np.float32)


@kernel
def _spread(
    values: np.ndarray, letters: Rows, spread: np.ndarray, holds: np.ndarray, is_on: bool
) -> None:
    for column, value in enumerate(values):
        for place in range(letters.offsets[value], letters.offsets[value + 1]):
            spread[letters.columns[place], column] = letters.weights[place] * is_on
            holds[letters.columns[place]] = is_on


@kernel
def _summarise(
    alike: np.ndarray,
    mine: np.ndarray,
    theirs: np.ndarray,
    numbers: np.ndarray,
    rarity: np.ndarray,
    out: np.ndarray,
) -> None:
    """In the order of `_SUMMARIES`."""
    of_source = of_target = rare = equal = 0.0
    source_total = target_total = 1e-3
    for column, known in enumerate(mine):
        best = best_rare = 0.0
        for row, value in enumerate(theirs):
            both = min(rarity[known], rarity[value])
            best, best_rare = (
                max(best, alike[row, column]),
                max(best_rare, alike[row, column] * both),
            )
            equal += both * (known == value)
        if np.isnan(numbers[known]) and rarity[known] > 0.5:
            out[0] = max(out[0], best)
        out[1] = max(out[1], best_rare)
        of_source += best * rarity[known]
        source_total += rarity[known]
        rare += best_rare * best
    for row, value in enumerate(theirs):
        best = 0.0
        for column in range(len(mine)):
            best = max(best, alike[row, column])
        of_target += best * rarity[value]
        target_total += rarity[value]
    out[2], out[3] = of_source / source_total, of_target / target_total
    out[4], out[5] = np.log1p(rare), np.log1p(equal)


@kernel
def _closeness(one: float, other: float) -> float:
    """1 if equal; otherwise it grows with the leading digits that agree, and stays under 0.95."""
    if one == other:
        return 1.0
    gap = abs(one - other) / max(abs(one), abs(other))
    return min(0.95, max(0.0, -np.log10(gap) / 4.5))


@kernel
def _run(ordered: np.ndarray, start: int) -> tuple[int, int]:
    """The item at `start`, and where its repeats end."""
    stop = start + 1
    while stop < len(ordered) and ordered[stop] == ordered[start]:
        stop += 1
    return ordered[start], stop
