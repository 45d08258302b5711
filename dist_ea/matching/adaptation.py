"""The prior scorer, tuned to two graphs by seeds that the search was not told about.

Every seed has a partner, so seeds can teach which candidate is right, but not how often none is.
That is kept as the prior judged it.
"""

import copy
from dataclasses import dataclass, field, replace

import numpy as np
import torch
from torch import Tensor

from dist_ea.matching.pairs import Pairs
from dist_ea.matching.scorer import Scorer
from dist_ea.matching.search import Round
from dist_ea.matching.sharing import one_thread
from dist_ea.matching.sparse import entries

FEWEST_TEACHERS = 200
_HELD_OUT_SHARE, _MOST_TEACHERS = 0.4, 4000
_ROUNDS_KEPT = 2
_PLAUSIBLE = 5e-4
_EVERY_EXAMINER, _MOST_EXAMS, _PASSES_PER_EXAM = 4, 15, 4
_LEARNING_RATE, _LOYALTY = 5e-4, 2.0


@dataclass
class Adaptation:
    anchors: Pairs
    teachers: Pairs
    _lessons: list["_Lesson"] = field(default_factory=list)

    @classmethod
    def of(
        cls, seeds: Pairs, teachers: Pairs | None, random: np.random.Generator
    ) -> "Adaptation | None":
        """None if there are too few seeds."""
        if teachers is None:
            count = min(_MOST_TEACHERS, _HELD_OUT_SHARE * len(seeds))
            teachers = seeds.where(random.permutation(len(seeds)) < count)
        if len(teachers) < FEWEST_TEACHERS:
            return None
        return cls(seeds.where(entries(teachers.matrix(), *seeds.ends) == 0), teachers)

    @one_thread()
    def observe(self, finished: Round, prior: Scorer) -> None:
        examines = np.arange(len(self.teachers)) % _EVERY_EXAMINER == 0
        lesson = _Lesson.of(finished, self.teachers.where(~examines), prior)
        self._lessons = [*self._lessons, lesson][-_ROUNDS_KEPT:]
        self._exam = _Lesson.of(finished, self.teachers.where(examines), prior)

    @one_thread()
    def taught(self, prior: Scorer) -> Scorer:
        """As it stood when it did best on the teachers that only examine it: perhaps untaught."""
        lessons, exam = self._lessons, self._exam
        scorer, best, lowest = copy.deepcopy(prior), prior, exam.loss(prior).item()
        optimizer = torch.optim.Adam(scorer.parameters(), _LEARNING_RATE)
        for _ in range(_MOST_EXAMS):
            for lesson in lessons * _PASSES_PER_EXAM:
                optimizer.zero_grad()
                lesson.loss(scorer).backward()
                optimizer.step()
            if (loss := exam.loss(scorer).item()) >= lowest:
                break
            best, lowest = copy.deepcopy(scorer), loss
        return best


@dataclass(frozen=True)
class _Lesson:
    """The candidates of the teachers' entities, and of as many others, grouped by entity."""

    table: Tensor
    rivalry: Tensor
    rows: Tensor
    groups: Tensor
    answers: Tensor  # the places in `rows` of the teachers' own pairs
    masses: Tensor  # by the prior, for each group

    @classmethod
    def of(cls, finished: Round, teachers: Pairs, prior: Scorer) -> "_Lesson":
        pairs = finished.pairs
        is_plausible = finished.probabilities >= _PLAUSIBLE
        rows, groups = [], []
        for side, (ends, taught) in enumerate(zip(pairs.ends, teachers.ends, strict=True)):
            is_chosen = np.arange(pairs.shape[side]) < len(teachers)
            is_chosen[taught] = True
            rows.append(np.flatnonzero(is_chosen[ends] & is_plausible))
            groups.append(2 * ends[rows[-1]] + side)
        used, places = np.unique(np.concatenate(rows), return_inverse=True)
        members = torch.from_numpy(np.unique(np.concatenate(groups), return_inverse=True)[1])
        is_answer = entries(teachers.matrix(), *pairs.where(used[places]).ends) > 0
        rivalry = torch.from_numpy(finished.rivalry[used])
        table = prior.table(finished.features, used).contiguous()
        answers = torch.from_numpy(np.flatnonzero(is_answer))
        lesson = cls(table, rivalry, torch.from_numpy(places), members, answers, torch.zeros(0))
        with torch.no_grad():
            return replace(lesson, masses=lesson._chances(prior)[1])

    def loss(self, scorer: Scorer) -> Tensor:
        chances, masses = self._chances(scorer)
        shares = chances[self.answers] / masses[self.groups[self.answers]]
        drift = (masses.sqrt() - self.masses.sqrt()).square().sum()
        return (_LOYALTY * drift - shares.log().sum()) / max(1, len(self.answers))

    def _chances(self, scorer: Scorer) -> tuple[Tensor, Tensor]:
        """Of each row, alone and among its rivals, and their sums for each group."""
        summaries = scorer.summarised(self.table)
        logits = scorer.alone(summaries).squeeze(1), scorer.verdict(summaries, self.rivalry)
        chances = torch.stack(logits, 1).sigmoid().index_select(0, self.rows) + 1e-6
        return chances, torch.zeros_like(chances).index_add(0, self.groups, chances) + 1e-9
