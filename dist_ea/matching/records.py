"""Tokens for an entity's values all together. Each may be common, and their combination unique."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from dist_ea.graph import distinct_rows
from dist_ea.matching.attributes import AttributeSchema
from dist_ea.matching.sparse import matrix_of, scaled, unit_rows
from dist_ea.matching.tokens import Tokens


def records(
    tokens: Tokens, schema: AttributeSchema, sizes: tuple[int, int]
) -> tuple[sparse.csr_array, sparse.csr_array]:
    """One for all the values that the other graph has too, and one for all but each of them."""
    fields = [
        distinct_rows(np.stack([facts[:, 0], kinds[facts[:, 1]] << 32 | facts[:, 2]], axis=1))
        for facts, kinds in zip(tokens.facts, _kinds(schema), strict=True)
    ]
    shared = np.intersect1d(fields[0][:, 1], fields[1][:, 1])
    codes = np.random.default_rng(0).integers(2**63, size=len(shared))
    owners, keys = [], []
    for rows, size in zip(fields, sizes, strict=True):
        entities, field = rows[np.isin(rows[:, 1], shared)].T
        parts, wholes = codes[np.searchsorted(shared, field)], np.zeros(size, dtype=np.int64)
        np.add.at(wholes, entities, parts)
        counts = np.bincount(entities, minlength=size)
        several, many = np.flatnonzero(counts >= 2), counts[entities] >= 3
        owners.append(np.concatenate([several, entities[many]]))
        keys.append(np.concatenate([wholes[several], (wholes[entities] - parts)[many]]))
    _, columns, uses = np.unique(np.concatenate(keys), return_inverse=True, return_counts=True)
    source, target = (
        unit_rows(scaled(matrix_of(rows, own, 1, (size, len(uses))), columns=uses**-0.5))
        for rows, own, size in zip(owners, np.split(columns, [len(keys[0])]), sizes, strict=True)
    )
    return source, target


def _kinds(schema: AttributeSchema) -> list[np.ndarray]:
    """One number for attributes that correspond, and 0 for all that have no counterpart."""
    size = sum(schema.shape)
    pairs = matrix_of(schema.sources, schema.targets + schema.shape[0], 1, (size, size))
    _, kinds = connected_components(pairs, directed=False)
    kinds = np.where(np.bincount(kinds)[kinds] > 1, kinds.astype(np.int64) + 1, 0)
    return np.split(kinds, [schema.shape[0]])
