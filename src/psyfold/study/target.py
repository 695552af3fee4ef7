"""What is predicted: how its values are read, divided among folds, coded and weighted.

Jobs import this. A target's metrics, test and words are in statistics/targets.py, by its name.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from psyfold.arrays import Flags, Floats, Integers
from psyfold.methods.weights import decorrelating_weights, overlap_weights
from psyfold.study.cohort import Cohort


class Target(ABC):
    name: ClassVar[str]  # in `Method.targets` and in results
    unknown: ClassVar[Any]  # the label of a subject who has no value
    dtype: ClassVar[type]  # of labels in an array
    stratum_names: ClassVar[tuple[str, ...]]  # every fold must train on some of each
    fewest: ClassVar[int]  # of each stratum, to fit a model

    @abstractmethod
    def reader(self, settings: Any, key: Callable[[str], str]) -> Callable[[str], Any]:
        """Return what turns a cell into a label. `key` makes spellings of one value equal."""

    @abstractmethod
    def lacking(self, cell: str) -> str:
        """Say why a subject with this cell is left out."""

    @abstractmethod
    def known(self, labels: ArrayLike) -> Flags:
        """Say who has a value."""

    @abstractmethod
    def strata(self, labels: ArrayLike) -> Integers:
        """Give each subject's place in `stratum_names`."""

    @abstractmethod
    def coded(self, labels: ArrayLike) -> Floats:
        """Give the `y` that a method fits."""

    @abstractmethod
    def weights(self, y: Floats, balanced: Floats) -> Floats:
        """Weigh training subjects, so that the z-scored columns `balanced` say nothing of `y`."""

    def counts(self, labels: ArrayLike) -> dict[str, int]:
        """Count the subjects as a result reports them."""
        sizes = np.bincount(self.strata(labels), minlength=len(self.stratum_names)).tolist()
        return dict(zip(self.stratum_names[::-1], sizes[::-1], strict=True))

    def counted(self, labels: ArrayLike) -> str:
        """Count those who have a value, as in `23 patients, 20 controls`."""
        counts = self.counts(np.array(labels, self.dtype)[self.known(labels)])
        return ", ".join(f"{count} {name}" for name, count in counts.items())


class TwoGroups(Target):
    """Patients are 1 and controls 0."""

    name, unknown, dtype = "groups", -1, int
    stratum_names, fewest = ("controls", "patients"), 2

    def reader(self, settings: Any, key: Callable[[str], str]) -> Callable[[str], int]:
        labels = {key(value): 1 for value in settings.positive}
        labels |= {key(value): 0 for value in settings.negative}
        return lambda cell: labels.get(key(cell), self.unknown)

    def lacking(self, cell: str) -> str:
        return f"label '{cell}' is neither positive nor negative" if cell else "no label"

    def known(self, labels: ArrayLike) -> Flags:
        return np.asarray(labels) != self.unknown

    def strata(self, labels: ArrayLike) -> Integers:
        return np.asarray(labels, int)

    def coded(self, labels: ArrayLike) -> Floats:
        return 2.0 * np.asarray(labels) - 1

    def weights(self, y: Floats, balanced: Floats) -> Floats:
        return overlap_weights(y, balanced)


class Outcome(Target):
    """A number, such as a symptom's severity. It has no say in the folds."""

    name, unknown, dtype = "outcome", None, float
    stratum_names, fewest = ("subjects",), 6

    def reader(self, settings: Any, key: Callable[[str], str]) -> Callable[[str], float | None]:
        return lambda cell: float(cell) if cell else None  # the table has written it plainly

    def lacking(self, cell: str) -> str:
        return "no outcome"

    def known(self, labels: ArrayLike) -> Flags:
        return ~np.isnan(np.array(labels, float))

    def strata(self, labels: ArrayLike) -> Integers:
        return np.zeros(np.shape(labels), int)

    def coded(self, labels: ArrayLike) -> Floats:
        values = np.asarray(labels, float)
        return (values - values.mean()) / (values.std() if np.ptp(values) else np.inf)

    def weights(self, y: Floats, balanced: Floats) -> Floats:
        return decorrelating_weights(y, balanced)


TWO_GROUPS, OUTCOME = TwoGroups(), Outcome()


def target_of(cohort: Cohort) -> Target:
    return OUTCOME if cohort.get("outcome") else TWO_GROUPS
