"""The filler, the translator and the discriminator (Eq. 6 and 7): three LSTMs over walks."""

import torch
from torch import Tensor, nn
from torch.nn import functional

MARKS = 3  # of a position: is it an anchor, was it filled in, and the log of its degree
# Embeddings have unit length, so what is added to them must start small and learn slowly.
_CONTEXT_SHARE = 0.03


class WalkReader(nn.Module):
    """Gives each position of a walk a state that has read the whole walk."""

    def __init__(self, embedding_width: int, width: int) -> None:
        super().__init__()
        # Apart from `forward`, so that an entity that is visited often is narrowed once.
        self.narrow = nn.Linear(embedding_width, width)
        nn.init.normal_(self.narrow.weight)
        self.of_marks = nn.Linear(MARKS, width, bias=False)
        self.lstm = nn.LSTM(width, width, batch_first=True, bidirectional=True)

    def forward(self, narrowed: Tensor, marks: Tensor) -> Tensor:
        # Not every back end has a bfloat16 LSTM, and this one is too small to gain by it.
        with torch.autocast(marks.device.type, enabled=False):
            return self.lstm(narrowed.float() + self.of_marks(marks))[0]

    def read(self, walks: Tensor, marks: Tensor) -> Tensor:
        return self(self.narrow(walks), marks)


class Filler(nn.Module):
    def __init__(self, embedding_width: int, width: int) -> None:
        super().__init__()
        self.reader = WalkReader(embedding_width, width)
        self.output = nn.Linear(2 * width, embedding_width)

    def forward(self, masked: Tensor, marks: Tensor) -> Tensor:
        return functional.normalize(self.output(self.reader.read(masked, marks)).float(), dim=2)


class Discriminator(nn.Module):
    def __init__(self, embedding_width: int, width: int) -> None:
        super().__init__()
        self.reader = WalkReader(embedding_width, width)
        self.output = nn.Linear(2 * width, 1)

    def forward(self, walks: Tensor, marks: Tensor) -> Tensor:
        """For each position, the log odds that it is a real entity of the target graph."""
        return self.output(self.reader.read(walks, marks)).float().squeeze(2)


class Translator(nn.Module):
    """Moves an entity by its state, and by the shifts of the entities before and after it.

    A shift leads from a source entity to its trusted partner. The LSTM decides how much of one to
    take, and `between_views` carries it over: from a neighbour's name to my structure, say.
    """

    def __init__(self, embedding_width: int, width: int, view_width: int) -> None:
        super().__init__()
        self.reader = WalkReader(embedding_width, width)
        self.of_state = nn.Linear(2 * width, embedding_width, bias=False)
        nn.init.zeros_(self.of_state.weight)
        self.gate = nn.Linear(2 * width, 2)
        views = embedding_width // view_width
        self.between_views = nn.Parameter(torch.zeros(views, views))

    def forward(self, walks: Tensor, marks: Tensor, shifts: Tensor) -> Tensor:
        states = self.reader.read(walks, marks)
        gates = self.gates(states)
        taken = gates[..., :1] * shifts.roll(1, 1) + gates[..., 1:] * shifts.roll(-1, 1)
        return self.moved(walks, states, taken)

    def gates(self, states: Tensor) -> Tensor:
        """For the position before and the one after; zero where the walk has ended."""
        is_inside = states.new_ones(states.shape[1], 2)
        is_inside[0, 0] = is_inside[-1, 1] = 0
        return self.gate(states).float().sigmoid() * is_inside

    def moved(self, embeddings: Tensor, states: Tensor, shifts: Tensor) -> Tensor:
        """Linear before it normalises, so an entity's visits can be averaged ahead of it."""
        by_view = shifts.unflatten(-1, (len(self.between_views), -1))
        carried = (self.between_views @ by_view).flatten(-2)
        moved = embeddings + _CONTEXT_SHARE * self.of_state(states).float() + carried.float()
        return functional.normalize(moved, dim=-1)
