"""No model at all: an entity is the mean of its values' vectors. It needs no seeds."""

import torch
from torch import Tensor
from torch.nn import functional

from dist_ea.features.sampling import Inputs
from dist_ea.models.bags import Entries


def mean_of_values(inputs: Inputs) -> Tensor:
    facts = inputs.facts
    weights = torch.ones_like(facts.items)
    entries = Entries(facts.offsets, facts.owners, facts.items)
    return functional.normalize(entries.weighted_sums(weights, inputs.value_vectors))
