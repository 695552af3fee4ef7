"""Who trains and who is tested. A split depends on the seed and the subjects, nothing else."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from psyfold.arrays import Flags, Integers
from psyfold.errors import InputError
from psyfold.evaluation.dataset import Dataset
from psyfold.methods.stratified_group_folds import stratified_group_folds

LEAST_KEPT = 0.7  # of a stratum's training subjects; many tiny sites would leave too few


@dataclass(frozen=True)
class Split:
    train: Integers
    test: Integers


class Splits:
    """Folds by `scheme`: "loo", "site" or a number. Relatives are never on both sides."""

    def __init__(
        self,
        subjects: Dataset,
        scheme: str | int,
        rebalance: bool,
        seed: Sequence[int],
        repeats: int = 1,
    ) -> None:
        self._strata, self._names, self._seed = subjects.strata, subjects.target.stratum_names, seed
        self._families = np.unique(subjects.families, return_inverse=True)[1]
        self._assignments = [self._assign(subjects, scheme, repeat) for repeat in range(repeats)]
        self._per_repeat = int(self._assignments[0].max()) + 1
        # Holding a subject out leaves their class short in training, which biases scores against
        # them. So every fold trains on as many of each class as the shortest fold has.
        quotas = [self._fewest(stratum) for stratum in range(len(self._names))]
        self._quotas = quotas if rebalance and scheme != "site" and quotas[1:] else None
        # Each subject's place in a random order of their cell, and that cell's size.
        cells = self._cells()
        order = np.lexsort((np.random.default_rng([*seed, 1]).random(len(cells)), cells))
        self._ranks = order.argsort() - cells[order].searchsorted(cells)
        self._sizes = np.bincount(cells)[cells]

    def __len__(self) -> int:
        return len(self._assignments) * self._per_repeat

    def __getitem__(self, index: int) -> Split:
        repeat, fold = divmod(index, self._per_repeat)
        tested = self._assignments[repeat] == fold
        trains = np.bincount(self._families, tested)[self._families] == 0
        queue = self._queue(tested)
        for stratum in range(len(self._names)):
            members = queue[(trains & (self._strata == stratum))[queue]]
            kept = self._quotas[stratum] if self._quotas else len(members)
            trains[members[kept:]] = False
            if not len(members[:kept]):
                raise InputError(
                    f"Fold {index + 1} leaves no {self._names[stratum]} to train on. "
                    "Add subjects, or choose other folds under `validation`."
                )
        return Split(trains.nonzero()[0], tested.nonzero()[0])

    def by_training_set(self, share: slice = slice(None)) -> Iterator[dict[int, Split]]:
        """Gather the folds that train on the same subjects, and so need one fit between them."""
        alike: dict[bytes, dict[int, Split]] = {}
        for index in range(len(self))[share]:
            split = self[index]
            alike.setdefault(split.train.tobytes(), {})[index] = split
        return iter(alike.values())

    def _cells(self) -> Integers:
        """Number the sets of subjects within which some sit out."""
        return self._strata

    def _queue(self, tested: Flags | Integers) -> Integers:
        """Order the subjects so that those of a cell who sit out come last.

        A patient and a control of the same rank sit out for each other, so in leave-one-out their
        two folds have one training set.
        """
        turn = self._ranks[tested].sum()
        return np.argsort((self._ranks - turn - 1) % self._sizes, kind="stable")

    def _assign(self, subjects: Dataset, scheme: str | int, repeat: int) -> Integers:
        if scheme == "site":
            return np.unique(subjects.sites, return_inverse=True)[1]
        if scheme == "loo":
            return self._families
        chance = np.random.default_rng([*self._seed, 0, repeat]).random(self._families.max() + 1)
        return stratified_group_folds(self._families, self._strata, int(scheme), chance)

    def _fewest(self, stratum: int) -> int:
        members = self._strata == stratum
        most_held_out = max(np.bincount(folds, members).max() for folds in self._assignments)
        return int(members.sum() - most_held_out)


class SiteSplits(Splits):
    """Outer folds that are stratified by site, and rebalanced within each site that they test.

    A model that recognises sites learns their shares of patients. Holding a patient out lowers
    that share, so without this they would score below the controls of their own site.
    """

    def __init__(
        self, subjects: Dataset, scheme: str | int, seed: Sequence[int], repeats: int = 1
    ) -> None:
        self._sites = np.unique(subjects.sites, return_inverse=True)[1]
        super().__init__(subjects, scheme, True, seed, repeats)
        cells = self._sites.max() + 1, len(self._names)
        held_out = np.zeros((repeats, self._per_repeat, *cells), int)
        for counts, folds in zip(held_out, self._assignments, strict=True):
            np.add.at(counts, (folds, self._sites, self._strata), 1)
        sizes = held_out[0].sum(axis=0)
        held_out = held_out.reshape(len(self), *cells)
        # Folds by sites by strata: how many train. A tested site gives the same in every fold.
        self._kept = sizes - held_out.any(axis=2, keepdims=True) * held_out.max(axis=0)
        if (self._kept.sum(axis=1) < LEAST_KEPT * (sizes - held_out).sum(axis=1)).any():
            self._kept = sizes - held_out
        self._fewest_kept, self._quotas = self._kept.sum(axis=1).min(axis=0), None

    def __getitem__(self, index: int) -> Split:
        split = super().__getitem__(index)
        if len(self._names) == 1:  # there are no shares to keep
            return split
        queue, train = self._queue(split.test), []
        places, queue = queue.argsort(), queue[np.isin(queue, split.train)]
        for stratum in range(len(self._names)):
            members = queue[self._strata[queue] == stratum]
            quotas = enumerate(self._kept[index, :, stratum])
            kept = np.concatenate([members[self._sites[members] == k][:n] for k, n in quotas])
            # Any others who must sit out come from untested sites first.
            untested = ~np.isin(self._sites[kept], self._sites[split.test])
            order = np.lexsort((places[kept], untested))
            train.append(kept[order][: self._fewest_kept[stratum]])
        return Split(np.sort(np.concatenate(train)), split.test)

    def _cells(self) -> Integers:
        return self._sites * len(self._names) + self._strata

    def _assign(self, subjects: Dataset, scheme: str | int, repeat: int) -> Integers:
        if scheme == "loo":
            return self._families
        sites = np.bincount(self._families, self._sites) / np.bincount(self._families)
        chance = np.random.default_rng([*self._seed, 0, repeat]).random(len(sites))
        return stratified_group_folds(self._families, self._strata, int(scheme), sites + chance)
