"""What the second stage believes: each entity's embedding, and its partner in the other graph."""

from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Partners:
    embeddings: Tensor  # zeros for a blank node
    nearest: Tensor  # a few for each entity, from the other graph
    guesses: Tensor  # an anchor's partner, and any other entity's nearest
    is_anchor: Tensor
    is_known: Tensor
    is_trusted: Tensor  # anchors, and entities that guess each other
    log_degrees: Tensor

    @classmethod
    def of(
        cls, embeddings: Tensor, nearest: Tensor, anchors: Tensor, refused: Tensor, degrees: Tensor
    ) -> "Partners":
        """Anchors and refused pairs are links. Of several partners, an anchor takes the first."""
        everyone = torch.arange(len(embeddings), device=embeddings.device)
        guesses = nearest[:, 0].scatter_reduce(
            0, anchors.flatten(), anchors.flip(1).flatten(), "amin", include_self=False
        )
        is_anchor, is_known = torch.isin(everyone, anchors), embeddings.any(1)
        guesses_wrongly = torch.isin(everyone, refused[guesses[refused[:, 0]] == refused[:, 1], 0])
        is_mutual = (guesses[guesses] == everyone) & ~guesses_wrongly & ~guesses_wrongly[guesses]
        is_trusted = (is_anchor | is_mutual) & is_known & is_known[guesses]
        return cls(embeddings, nearest, guesses, is_anchor, is_known, is_trusted, degrees.log1p())

    def shifts(self, entities: Tensor) -> Tensor:
        """From each entity to its partner, or zeros if that is not trusted."""
        partners = torch.where(self.is_trusted[entities], self.guesses[entities], entities)
        return self.embeddings[partners].sub_(self.embeddings[entities])

    def marks(self, walks: Tensor, are_filled: bool = False) -> Tensor:
        is_anchor = self.is_anchor[walks]
        is_filled = ~is_anchor & are_filled
        return torch.stack([is_anchor, is_filled, self.log_degrees[walks] * ~is_filled], dim=-1)
