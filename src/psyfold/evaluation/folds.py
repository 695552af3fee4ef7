"""Cross-validation: fit on each fold's training subjects and score the rest."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Self

import numpy as np

from psyfold.arrays import Floats, Integers, Texts
from psyfold.evaluation.dataset import Dataset
from psyfold.evaluation.procedure import Classifier, Procedure, Search
from psyfold.evaluation.splits import SiteSplits, Split, Splits
from psyfold.methods.registry import METHODS
from psyfold.study.target import OUTCOME


@dataclass(frozen=True)
class Design:
    outer: str | int = "loo"
    repeats: int = 1
    seed: int = 0


@dataclass(frozen=True)
class Fold:
    index: int
    test: Integers
    scores: Floats
    classifier: Classifier
    search: Search | None
    reference: Floats | None  # of a tuned model: the sorted sizes of its training scores
    predictions: Floats  # see `Classifier.predictions`


@dataclass(frozen=True)
class HeldOut:
    """An entry per subject and repeat."""

    rows: Integers
    folds: Integers
    scores: Floats
    predictions: Floats = field(default_factory=lambda: np.empty(0))  # as in a `Fold`

    def __post_init__(self) -> None:
        if not len(self.predictions):
            object.__setattr__(self, "predictions", self.scores)

    @classmethod
    def of(cls, folds: Iterable[Fold]) -> Self:
        return cls.joined(
            cls(fold.test, np.full(len(fold.test), fold.index), fold.scores, fold.predictions)
            for fold in folds
        )

    @classmethod
    def without_folds(cls, scores: Floats, classifier: Classifier | None = None) -> Self:
        predictions = classifier.predictions(scores) if classifier else scores
        return cls(np.arange(len(scores)), np.full(len(scores), -1), scores, predictions)

    @classmethod
    def joined(cls, parts: Iterable[Self]) -> Self:
        """Join parts in order of fold, however the folds were shared among jobs."""
        nothing = (np.empty(0, int), np.empty(0, int), np.empty(0), np.empty(0))
        columns = zip(nothing, *(vars(part).values() for part in parts), strict=True)
        rows, folds, *values = map(np.concatenate, columns)
        order = np.lexsort((rows, folds))
        return cls(*(column[order] for column in (rows, folds, *values)))

    def by_repeat(self, subjects: int) -> Integers:
        """The entries' places, as repeats by subjects."""
        return np.lexsort((self.folds, self.rows)).reshape(subjects, -1).T


def outer_splits(subjects: Dataset, design: Design, rebalance: bool) -> Splits:
    seed = [design.seed, 0]
    if rebalance and design.outer != "site" and len(set(subjects.sites)) > 1:
        return SiteSplits(subjects, design.outer, seed, design.repeats)
    return Splits(subjects, design.outer, rebalance, seed, design.repeats)


@dataclass(frozen=True)
class Fits:
    """What is kept of one method's folds."""

    held_out: HeldOut
    selections: Floats  # of each feature: the sum over folds of the share of fits that used it
    levels: Floats  # rows of a number of levels, and the inner accuracy and AUC of its best point

    @classmethod
    def of(cls, folds: Iterable[Fold], subjects: Dataset, method: str) -> Self:
        held_out, selections, levels = [], np.zeros(subjects.features.shape[1]), []
        for fold in folds:
            held_out.append(HeldOut.of([fold]))
            levels += _best_by_level(fold.search) if fold.search else []
            if (selected := METHODS[method].explain(fold.classifier.model).selected) is not None:
                selections += selected
        return cls(HeldOut.joined(held_out), selections, np.reshape(levels, (-1, 3)))

    def arrays(self, method: str) -> dict[str, Any]:
        kept = vars(self.held_out) | {"selections": self.selections, "levels": self.levels}
        return {f"{method}/{name}": values for name, values in kept.items()}

    @classmethod
    def joined(cls, shares: Sequence[Mapping[str, Any]], method: str) -> Self:
        """Join the `arrays` of each job's share of the folds."""

        def column(name: str) -> list[Any]:
            return [share[f"{method}/{name}"] for share in shares]

        held_out = HeldOut.joined(map(HeldOut, *(column(entry.name) for entry in fields(HeldOut))))
        return cls(held_out, np.sum(column("selections"), axis=0), np.concatenate(column("levels")))


def _best_by_level(search: Search) -> list[tuple[float, float, float]]:
    depths = np.array([point.get("levels", 0) for point in search.points])
    best = [np.where(depths == depth, search.merits, -1).argmax() for depth in set(depths) - {0}]
    return [(depths[k], search.accuracies[k], search.aucs[k]) for k in best]


def fit_folds(
    subjects: Dataset,
    procedure: Procedure,
    design: Design,
    share: slice = slice(None),
    calibrate: bool = False,
) -> Iterator[Fold]:
    """Fit and score the folds, in no set order. Any `share` of them gives the same results."""
    splits = outer_splits(subjects, design, procedure.rebalance)
    groups: Iterable[dict[int, Split]]
    if subjects.needs_transforms:  # these learn from all but a fold's own test subjects
        groups = ({index: splits[index]} for index in range(len(splits))[share])
    else:
        groups = splits.by_training_set(share)
    for folds in groups:
        yield from _fit_once(subjects, procedure, folds, [design.seed, 1], calibrate)


def fit_fold(subjects: Dataset, procedure: Procedure, split: Split, seed: Sequence[int]) -> Fold:
    """Fit and score one split that belongs to no design."""
    return next(_fit_once(subjects, procedure, {-1: split}, seed, calibrate=False))


def _fit_once(
    subjects: Dataset,
    procedure: Procedure,
    folds: Mapping[int, Split],
    seed: Sequence[int],
    calibrate: bool,
) -> Iterator[Fold]:
    """Fit one model for folds that have the same training subjects, and score each fold."""
    first = next(iter(folds.values()))
    if subjects.needs_transforms:
        # Those who only sit out for balance inform the transforms too, so that no label does.
        subjects = subjects.transformed(~np.isin(subjects.families, subjects.families[first.test]))
    train = subjects[first.train]
    classifier, search = procedure.fit(train, [*seed, int(first.train.sum())], calibrate)
    reference = None if search is None else np.sort(np.abs(classifier.scores(train)))
    for index, split in folds.items():
        scores = classifier.scores(test := subjects[split.test])
        common, predictions = on_common_scale(scores, reference), classifier.predictions(scores)
        if train.target is OUTCOME and len(set(train.sites)) > 1:
            common = common - _site_means(classifier.scores(train), train.sites, test.sites)
        yield Fold(index, split.test, common, classifier, search, reference, predictions)


def _site_means(scores: Floats, sites: Texts, wanted: Texts) -> Floats:
    """Give the mean training score at each `wanted` site, or 0 if nobody from it trained.

    A model that recognises sites learns their mean outcomes, which holding out a high one lowers.
    """
    members = wanted[:, None] == sites
    return members @ scores / members.sum(axis=1).clip(1)


def on_common_scale(scores: Floats, reference: Floats | None) -> Floats:
    """Each score's percentile in size among the training scores, with its sign.

    Differently tuned models score on different scales, and pooling those lowers the AUC. Beyond
    the largest training score the result passes 1, so that the order is kept.
    """
    if reference is None or not reference[-1]:
        return scores
    sizes = np.abs(scores)
    percentiles = np.interp(sizes, np.append(0, reference), np.linspace(0, 1, len(reference) + 1))
    return np.sign(scores) * np.where(sizes > reference[-1], sizes / reference[-1], percentiles)
