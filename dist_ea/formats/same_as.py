"""Links as triples, in any syntax that a graph may have."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dist_ea.columns import flagged
from dist_ea.errors import InputError
from dist_ea.formats import read_triples
from dist_ea.formats.inputs import Input
from dist_ea.formats.iris import DIFFERENT_FROM, EQUIVALENCES
from dist_ea.formats.links import LinkFile
from dist_ea.formats.text import Lines
from dist_ea.graph import TEXT
from dist_ea.terminal import notice


def read(file: Input) -> LinkFile:
    triples = read_triples(file)
    wanted = pa.array([*EQUIVALENCES, DIFFERENT_FROM], TEXT)
    edges = triples.edges.filter(flagged(triples.edges["predicate"], lambda p: pc.is_in(p, wanted)))
    if not len(edges):
        raise InputError(
            f"{file}: holds no links; expected the Alignment format, "
            "or triples with owl:sameAs, skos:exactMatch or owl:equivalentClass"
        )
    if others := len(triples.edges) + len(triples.facts) - len(edges):
        notice(f"{file}: left out {others:,} triples that are not links")
    subjects, predicates, objects = (column.cast(TEXT).combine_chunks() for column in edges.columns)
    return LinkFile(
        Lines(file.path, subjects, np.arange(len(edges)), unit=""),
        subjects,
        objects,
        may_have_header=False,
        is_symmetric=True,
        are_denied=np.asarray(pc.equal(predicates, DIFFERENT_FROM)),
    )
