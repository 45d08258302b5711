"""Attribute-aware entity embedding (Eq. 8 to 10)."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from dist_ea.config import RoadEASettings
from dist_ea.features.sampling import Inputs
from dist_ea.models.bags import Entries

_LEAKY_SLOPE = 0.2


class AttributeAttention(nn.Module):
    def __init__(self, value_width: int, settings: RoadEASettings) -> None:
        super().__init__()
        width = settings.width
        # The two halves of one projection of (a || v), so that each a and v is projected once.
        self.of_attribute = nn.Linear(settings.attribute_width, width, bias=False)
        self.of_value = nn.Linear(value_width, width, bias=False)
        self.transform = nn.Linear(width, width, bias=False)
        self.query = nn.Parameter(nn.init.xavier_uniform_(torch.empty(2, width)))
        # At first a pair is its value: the two graphs' attributes are yet to be aligned.
        nn.init.xavier_uniform_(self.of_attribute.weight, gain=0.02)
        nn.init.orthogonal_(self.of_value.weight, gain=max(1, value_width / width) ** 0.5)

    def forward(self, attributes: Tensor, inputs: Inputs) -> Tensor:
        """A unit vector for each entity, or zeros for one without attributes."""
        facts, owners = inputs.facts, inputs.facts.owners
        pairs = functional.normalize(
            self.of_attribute(attributes).float().index_select(0, facts.predicates)
            + self.of_value(inputs.value_vectors.float()).float().index_select(0, facts.items)
        )
        entries = Entries(facts.offsets, owners, torch.arange(len(owners), device=owners.device))
        shares = 1 / facts.sizes[owners]
        # The entity is the mean of its pairs, so its half of a score is the mean of theirs.
        as_entity, as_pair = (pairs @ (self.query @ self.transform.weight).T).float().unbind(1)
        of_entity = entries.weighted_sums(shares, as_entity[:, None]).squeeze(1)
        scores = functional.leaky_relu(of_entity.index_select(0, owners) + as_pair, _LEAKY_SLOPE)
        return functional.normalize(entries.weighted_sums(entries.softmax(scores) + shares, pairs))
