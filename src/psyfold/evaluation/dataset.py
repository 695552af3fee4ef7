"""The subjects of an analysis as arrays: features joined with the cohort table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from psyfold.arrays import Flags, Floats, Integers, Texts
from psyfold.evaluation.fold_transforms import FoldTransforms
from psyfold.features import Block, Features, Knowledge
from psyfold.study.cohort import Cohort, only
from psyfold.study.target import TWO_GROUPS, Target, target_of

Coding = dict[str, list[str] | None]  # a column's levels, or None for a number
Columns = Mapping[str, Sequence[Any]]


@dataclass(frozen=True)
class Dataset:
    labels: Any  # an array, as `target` codes them
    features: Floats
    blocks: Integers  # of each feature
    covariates: Floats
    confounds: Floats  # all that the audit covers; NaN where missing
    sites: Texts
    families: Integers  # without families, each subject is their own
    layout: Sequence[Block] = ()  # what each block is; empty for bare arrays
    regressors: Mapping[str, Floats] = field(default_factory=dict)  # for `Block.adjust`
    conversion: FoldTransforms | None = None  # that the features have already been through
    target: Target = TWO_GROUPS
    knowledge: Mapping[str, Knowledge] = field(default_factory=dict)  # by `Block.part`

    @classmethod
    def of(cls, features: Floats, labels: Any, blocks: Integers, **known: Any) -> Self:
        """Unrelated subjects of one site, with nothing else known about them unless given."""
        nothing = np.empty((len(features), 0))
        defaults: dict[str, Any] = {
            "covariates": nothing,
            "confounds": nothing,
            "sites": np.full(len(features), ""),
            "families": np.arange(len(features)),
        }
        return cls(labels, features, blocks, **(defaults | known))

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: Integers) -> "Dataset":
        return Dataset(
            self.labels[rows],
            self.features[rows],
            self.blocks,
            self.covariates[rows],
            self.confounds[rows],
            self.sites[rows],
            self.families[rows],
            self.layout,
            {name: column[rows] for name, column in self.regressors.items()},
            self.conversion,
            self.target,
            self.knowledge,
        )

    @property
    def strata(self) -> Integers:
        return self.target.strata(self.labels)

    @property
    def needs_transforms(self) -> bool:
        asked = any(block.space == "edges" or block.adjust for block in self.layout)
        return asked and self.conversion is None

    def transformed(self, learners: Flags | None = None) -> Self:
        """Apply the transforms that the blocks ask for, as learned from `learners` or everyone.

        Subjects who need none, or have had theirs, are returned as they are.
        """
        if not self.needs_transforms:
            return self
        learners = np.ones(len(self), bool) if learners is None else learners
        fitted, features = FoldTransforms.fit(self.features, self.layout, self.regressors, learners)
        return replace(self, features=features, conversion=fitted)

    def through(self, transforms: FoldTransforms | None) -> Self:
        """Apply transforms that were learned before, unless these subjects have had them."""
        if transforms is None or self.conversion is transforms:
            return self
        features = transforms.apply(self.features, self.layout, self.regressors)
        return replace(self, features=features, conversion=transforms)

    def part(self, name: str) -> Self:
        """Keep the blocks of one part of a fusion."""
        kept = [number for number, block in enumerate(self.layout) if block.part == name]
        columns, layout = np.isin(self.blocks, kept), [self.layout[number] for number in kept]
        blocks = np.searchsorted(kept, self.blocks[columns])
        return replace(self, features=self.features[:, columns], blocks=blocks, layout=layout)

    def confounds_only(self) -> Self:
        blocks = np.zeros(self.confounds.shape[1], int)
        return replace(self, features=self.confounds, blocks=blocks, layout=(), conversion=None)


def measured(cohort: Cohort, features: Features) -> Cohort:
    """Keep those who have features, and add site, covariates and motion to their confounds."""
    kept = only(cohort, features.ids.tolist())
    site = {"site": kept["sites"]} if kept["sites"] else {}
    others: dict[str, Any] = {**kept["covariates"], **site, **features.nuisance}
    for name, column in others.items():
        kept["confounds"].setdefault(name, column)
    return kept


def coding_of(columns: Columns) -> Coding:
    return {
        name: sorted({value for value in column if isinstance(value, str)}) or None
        for name, column in columns.items()
    }


def indicators(coding: Coding) -> list[tuple[str, str | None]]:
    """The column and level behind each coded column. Two levels need only one indicator."""
    return [
        (name, level)
        for name, levels in coding.items()
        for level in ([None] if levels is None else levels[1:] if len(levels) == 2 else levels)
    ]


def encode(columns: Columns, coding: Coding, subjects: int) -> Floats:
    coded = [
        [value if level is None or value is None else value == level for value in columns[name]]
        for name, level in indicators(coding)
    ]
    return np.array(coded, float).reshape(len(coded), subjects).T.copy()


def join(features: Features, cohort: Cohort, coding: Mapping[str, Coding] | None = None) -> Dataset:
    """Join features to a cohort from `measured`. A saved model gives its own `coding`."""
    columns: dict[str, Columns] = {key: cohort[key] for key in ("covariates", "confounds")}
    known: dict[str, Any] = {
        key: encode(table, coding[key] if coding else coding_of(table), len(features.ids))
        for key, table in columns.items()
    }
    if cohort["sites"]:
        known["sites"] = np.array(cohort["sites"])
    if cohort["families"]:
        known["families"] = np.unique(cohort["families"], return_inverse=True)[1]
    known["regressors"] = {name: np.array(x) for name, x in features.regressors.items()}
    known["target"], known["knowledge"] = target_of(cohort), features.knowledge
    labels = np.array(cohort["labels"], known["target"].dtype)
    return Dataset.of(
        features.values, labels, features.block_of_column, layout=features.blocks, **known
    )
