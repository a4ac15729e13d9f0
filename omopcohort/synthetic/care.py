"""The visits that synthetic people make, and what is recorded at them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from omopcohort.cdm.days import DAYS_PER_YEAR
from omopcohort.stats.newton import Floats
from omopcohort.synthetic.lives import NEVER, Days, Flags, Lives
from omopcohort.synthetic.model import Model
from omopcohort.synthetic.vocabulary import Positions, Vocabulary, tail_root

# Each person's background records come from this many concepts of their own, so that they repeat.
PERSONAL_CONCEPTS = 24
REFILLED = 0.4
TRAIT_RECORDED = 0.15
FOLLOWED_UP = 0.25
# More days than any period lasts, so that a person and a day make one sortable number.
_SPAN = 2**16

Found = tuple[Positions, Any]
"""Visits, and the concept recorded at each."""


@dataclass(frozen=True)
class Records:
    """In order of visit."""

    visit: Positions
    concept: Positions
    value: Floats | None = None


class Care:
    """A batch's visits, in order of person and day, at most one a day."""

    def __init__(
        self, model: Model, vocabulary: Vocabulary, lives: Lives, random: np.random.Generator
    ) -> None:
        self._model, self._vocabulary, self._lives, self._random = model, vocabulary, lives, random
        length = lives.end - lives.start
        appetite = random.gamma(2, model.visits_per_year / 2, len(lives))
        person = np.repeat(np.arange(len(lives)), random.poisson(appetite * length / DAYS_PER_YEAR))
        routine = person * _SPAN + random.integers(0, length[person] + 1)
        needed = [self._keys(days) for days in (lives.start, *lives.diagnosed.values())]
        keys = np.sort(np.concatenate([routine, *needed]))
        self._visit_keys = keys[np.diff(keys, prepend=-1) > 0]
        self.person: Positions = self._visit_keys // _SPAN
        self.day: Days = (lives.start[self.person] + self._visit_keys % _SPAN).astype(np.int32)
        self.is_emergency: Flags = np.zeros(len(self.day), bool)
        for name, disease in model.diseases.items():
            new = np.where(lives.diagnosed[name] > lives.start, lives.diagnosed[name], NEVER)
            self.is_emergency[self._visits_on(new)] |= disease.emergency

    def conditions(self) -> Records:
        lives, model = self._lives, self._model
        found = [
            self._course(name, lives.diagnosed[name], disease.recorded)
            for name, disease in model.diseases.items()
        ]
        for name, trait in model.traits.items():
            since = np.where(lives.traits[name], lives.start, NEVER)
            found.append(self._course(trait.condition, since, TRAIT_RECORDED))
        first_coded = np.where(lives.coded, self._any_visit_day(), NEVER)
        found.append(self._course(model.phenotype.condition, first_coded, TRAIT_RECORDED))
        return _in_order([*found, self._background("Condition")])

    def drugs(self) -> Records:
        treated = self._lives.treated_from.items()
        found = [self._course(drug, since, REFILLED) for drug, since in treated]
        return _in_order([*found, self._background("Drug")])

    def procedures(self) -> Records:
        return _in_order([*self._at_diagnosis(), self._background("Procedure")])

    def measurements(self) -> Records:
        found, values = [], []
        for name, lab in self._model.labs.items():
            watched = np.full(len(self._lives), NEVER)
            for shifted, since, _ in self._lives.lab_shifts:
                watched = np.minimum(watched, since) if shifted == name else watched
            share = lab.share + FOLLOWED_UP * (self.day >= watched[self.person])
            visits = np.flatnonzero(self._random.random(len(share), np.float32) < share)
            level = self._lives.lab_level(name, self.person[visits], self.day[visits])
            noisy = np.maximum(self._random.normal(level, lab.sd / 2), lab.mean / 10)
            found.append((visits, self._vocabulary.position(name)))
            values.append(noisy.round(2 if lab.sd < 0.2 else 1))
        return _in_order(found, np.concatenate(values))

    def _course(self, name: str, since: Days, share: float) -> Found:
        """A record on each person's day `since`, and at a share of their later visits."""
        later = np.flatnonzero(self.day > since[self.person])
        later = later[self._random.random(len(later)) < share]
        visits = np.concatenate([self._visits_on(since), later])
        own_variant = self._random.choice(self._vocabulary.leaves(name), len(since))
        return visits, own_variant[self.person[visits]]

    def _at_diagnosis(self) -> Iterator[Found]:
        for name, disease in self._model.diseases.items():
            visits = self._visits_on(self._lives.diagnosed[name])
            for procedure, share in disease.procedures.items():
                done = self._random.random(len(visits)) < share
                yield visits[done], self._vocabulary.position(procedure)

    def _background(self, domain: str) -> Found:
        """Concepts whose frequencies fall off as 1 / rank."""
        background, random = self._model.background[domain], self._random
        everyday = [self._vocabulary.position(name) for name in background.everyday]
        concepts = np.concatenate([everyday, self._vocabulary.leaves(tail_root(domain))])
        rank = (len(concepts) + 1.0) ** random.random((len(self._lives), PERSONAL_CONCEPTS)) - 1
        visits = np.sort(
            random.integers(0, len(self.day), int(background.per_visit * len(self.day)))
        )
        slot = random.integers(0, PERSONAL_CONCEPTS, len(visits))
        return visits, concepts[rank.astype(np.int64)[self.person[visits], slot]]

    def _any_visit_day(self) -> Days:
        counts = np.bincount(self.person)
        return np.asarray(self.day[np.cumsum(counts) - 1 - self._random.integers(0, counts)])

    def _keys(self, days: Days) -> NDArray[np.int64]:
        person = np.flatnonzero(days < NEVER)
        return np.asarray(person * _SPAN + days[person] - self._lives.start[person])

    def _visits_on(self, days: Days) -> Positions:
        return np.searchsorted(self._visit_keys, self._keys(days))


def _in_order(found: list[Found], values: Floats | None = None) -> Records:
    visit = np.concatenate([visits for visits, _ in found])
    concept = np.concatenate([np.broadcast_to(concepts, len(visits)) for visits, concepts in found])
    order = np.argsort(visit, kind="stable")
    return Records(visit[order], concept[order], None if values is None else values[order])
