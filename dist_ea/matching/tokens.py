"""Both graphs' values as TF-IDF vectors over several kinds of token."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from dist_ea.graph import TEXT
from dist_ea.matching.side import Side
from dist_ea.matching.sparse import matrix_of, norms, scaled, unit_rows
from dist_ea.matching.spelling import is_often_han, respelled, sounds

_ALPHABET = b"^abcdefghijklmnopqrstuvwxyz0123456789"


class Tokens:
    """Values that are the same are one row. `facts` are the sides' facts over those rows."""

    def __init__(self, sides: tuple[Side, Side]) -> None:
        keeps_han = all(is_often_han(side.values) for side in sides)
        source, target = (respelled(side.values, side.facts, keeps_han) for side in sides)
        rows = np.asarray(
            pa.concat_arrays([source.exact, target.exact]).dictionary_encode().indices
        )
        _, first = np.unique(rows, return_index=True)
        self.texts = pa.concat_arrays([source.plain, target.plain]).take(first)
        self.numbers = np.concatenate([source.numbers, target.numbers])[first]
        self.facts = [
            np.column_stack([side.facts[:, :2], own[side.facts[:, 2]]])
            for side, own in zip(sides, np.split(rows, [len(sides[0].values)]), strict=True)
        ]
        holders = [np.bincount(facts[:, 2], minlength=len(self.texts)) for facts in self.facts]
        self.holders = np.maximum(np.maximum(*holders), 1)
        self._uses, self._entities = holders[0] + holders[1], len(sides[0]) + len(sides[1])
        # Values that differ only in accents or punctuation are as common as all of them together.
        alike = np.asarray(self.texts.dictionary_encode().indices)
        namesakes = np.maximum(*(np.bincount(alike, counts)[alike] for counts in holders))
        namesakes = np.maximum(namesakes, 1)
        self.rarity = (np.log1p(self._entities / namesakes) / np.log1p(self._entities)) ** 2

        joined = pc.replace_substring(self.texts, " ", "")
        words = self._weighted(_words(self.texts))
        self.information = norms(words)
        self.vectors = {
            "letters": unit_rows(self._weighted(_grams(joined, 3))),
            "stretches": unit_rows(self._weighted(_grams(joined, 5))),
            "sounds": unit_rows(self._weighted(_grams(sounds(self.texts), 3))),
            "words": unit_rows(words),
            "digits": unit_rows(
                self._weighted(_words(pc.replace_substring_regex(self.texts, r"\D+", " ")))
            ),
            "values": sparse.eye_array(len(self.texts), dtype=np.float32, format="csr"),
        }

    def _weighted(self, counts: sparse.csr_array) -> sparse.csr_array:
        present = counts.sign()
        return scaled(present, columns=np.log1p(self._entities / (self._uses @ present + 1)))


def _words(texts: pa.Array) -> sparse.csr_array:
    lists = pc.ascii_split_whitespace(texts)
    words = lists.flatten()
    is_word = np.asarray(pc.not_equal(words, ""))
    distinct = words.filter(is_word).dictionary_encode()
    rows = np.asarray(pc.list_parent_indices(lists))[is_word]
    return matrix_of(rows, np.asarray(distinct.indices), 1, (len(texts), len(distinct.dictionary)))


def _grams(texts: pa.Array, size: int) -> sparse.csr_array:
    """Each run of `size` characters, counting a mark at either end."""
    mark, nothing = pa.scalar("^", TEXT), pa.scalar("", TEXT)
    marked = pc.binary_join_element_wise(mark, texts, mark, nothing)
    rows = np.repeat(np.arange(len(texts), dtype=np.int32), pc.binary_length(marked))
    codes = np.zeros(256, dtype=np.int32)
    codes[list(_ALPHABET)] = np.arange(len(_ALPHABET))
    letters = codes[np.frombuffer(marked.buffers()[2] or b"", np.uint8, len(rows))]
    starts = np.flatnonzero(rows[: 1 - size] == rows[size - 1 :])
    keys = np.zeros(len(starts), dtype=np.int32)
    for step in range(size):
        keys = keys * len(_ALPHABET) + letters[starts + step]
    distinct = pa.array(keys).dictionary_encode()
    shape = (len(texts), len(distinct.dictionary))
    return matrix_of(rows[starts], np.asarray(distinct.indices), 1, shape)
