"""How columns vary together in unlabelled people: in a user's table, or in the built-in reference.

`python -m psyfold.knowledge.reference measures.tsv.gz` makes the built-in one; see README.md here.
"""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Self

import numpy as np

from psyfold.arrays import Floats, Integers
from psyfold.errors import InputError, some
from psyfold.evaluation.preparation import Scaler
from psyfold.features import Reference
from psyfold.files import read_arrays
from psyfold.knowledge.columns import Key, located
from psyfold.reading.table import read_table

BUILT_IN = Path(__file__).with_name("freesurfer.npz")
FEWEST_PEOPLE = 20
FURTHEST = 4  # SDs
MOST_AXES = 250
# There are few subcortical measures, and for their variance they differ more than cortical ones.
SUBCORTICAL_STRESS = 1.5


@dataclass(frozen=True)
class People:
    """The columns of a table of unlabelled people that an analysis also has."""

    title: str
    keys: list[Key]
    ids: list[str]
    values: Floats
    sites: Sequence[Any]

    @classmethod
    def read(cls, path: Path, wanted: Sequence[Key] | None, site: str | None = None) -> Self:
        table = read_table(path)
        names = _among(table.header, wanted, str(path)) if wanted else table.header[2:]
        values = np.transpose([table.measurements(name) for name in names])
        site = next((name for name in (site, "site") if name and table.has(name)), None)
        sites = table.texts(site) if site else [""] * len(values)
        return cls(path.name, [*map(_key, names)], table.texts(table.first_column()), values, sites)

    @classmethod
    def of_frame(cls, frame: Any, wanted: Sequence[Key]) -> Self:
        frame = frame.rename(columns=str)
        names = _among(list(frame), wanted, "reference")
        try:
            values = frame[names].to_numpy(float)
        except (TypeError, ValueError) as error:
            raise InputError(f"reference must hold numbers in X's columns: {error}.") from None
        sites = frame["site"].astype(str).tolist() if "site" in frame else [""] * len(frame)
        return cls("a table", [*map(_key, names)], [*map(str, frame.index)], values, sites)

    def z_scores(self) -> Floats:
        """Standardise about each site's mean. A gap is 0, as is a column of mostly gaps."""
        values = np.where(np.isfinite(self.values), self.values, np.nan)
        sites = np.unique(list(map(str, self.sites)), return_inverse=True)[1]
        if len(values) - sites.max() < FEWEST_PEOPLE:
            raise InputError(
                f"The reference, {self.title}, has too few people to learn from. It needs "
                f"{FEWEST_PEOPLE}, and one more for each further site."
            )
        varies = Scaler.fit(values, min_known=0.5).scales > 0
        for site in range(sites.max() + 1):
            values[sites == site] -= Scaler.fit(values[sites == site]).means
        clipped = varies * Scaler.fit_apply(values)[1].clip(-FURTHEST, FURTHEST)
        return Scaler.fit_apply(clipped)[1]


def _key(heading: str) -> Key:
    """Read a heading, which in features.tsv may be `block:feature`."""
    block, _, name = heading.rpartition(":")
    return Key.of(name, block)


def _among(headings: list[str], wanted: Sequence[Key], place: str) -> list[str]:
    places = np.unique(located(wanted, [*map(_key, headings)]))
    if len(places := places[places >= 0]) < 2:
        raise InputError(
            f"{place} cannot be the reference: it needs a row for each person and at least two of "
            f"the features as columns, such as {some(key.name for key in wanted[:3])}. It has "
            f"{some(headings, 5)}."
        )
    return [headings[place] for place in places]


@dataclass(frozen=True)
class Correlations:
    """The matrix loadings · loadingsᵀ + shrinkage · I, whose diagonal is 1."""

    origin: str  # for a paper
    keys: list[Key]
    loadings: Floats  # columns by factors
    shrinkage: float = 0.0

    @classmethod
    def of(cls, people: People) -> Self:
        """Estimate them, shrunk towards 0 as Ledoit and Wolf (2004) do."""
        z = people.z_scores()
        varying = np.flatnonzero(z.any(axis=0))
        keys, root = (
            [people.keys[column] for column in varying],
            z[:, varying].T / np.sqrt(len(z) - 1),
        )
        squares = np.square(root.T @ root if len(root) > len(z) else root @ root.T).sum()
        noise = (np.square(root).sum(axis=0) ** 2).sum() - squares / len(z)
        shrinkage = float(np.clip(noise / max(squares - len(root), 1e-12), 0, 1))
        origin = f"{len(z):,} unlabelled people in {people.title}"
        return cls(origin, keys, root * np.sqrt(1 - shrinkage), shrinkage)

    def places(self, keys: Sequence[Key]) -> Integers:
        return located(keys, self.keys)

    def among(self, keys: Sequence[Key]) -> Reference | None:
        """Describe these columns, if it knows two or more."""
        places = self.places(keys)
        if (count := int(np.sum(known := places >= 0))) < 2:
            return None
        vectors, sizes, _ = np.linalg.svd(self.loadings[places[known]], full_matrices=False)
        variances = sizes[:MOST_AXES] ** 2 + self.shrinkage
        axes = np.zeros((len(variances), len(keys)))
        axes[:, known] = vectors[:, :MOST_AXES].T
        rest = max(count - variances.sum(), 0) / max(count - len(variances), 1)
        deep = {key.name for key in built_in().keys if not key.name.startswith(("lh_", "rh_"))}
        stress = np.where([key.name in deep for key in keys], SUBCORTICAL_STRESS, 1)
        return Reference(known, axes, variances, rest, stress)


@cache
def built_in() -> Correlations:
    stored = read_arrays(BUILT_IN)
    matrix = np.eye(len(stored["names"]))
    matrix[np.tril_indices_from(matrix, -1)] = stored["correlations"] / 1000
    variances, vectors = np.linalg.eigh(matrix)  # which reads the lower triangle
    origin = (
        f"{stored['people']:,} unlabelled people from {stored['studies']} OpenNeuro studies, as "
        "processed with FreeSurfer by ReproNim"
    )
    keys = [Key.of(name) for name in stored["names"].tolist()]
    return Correlations(origin, keys, vectors * np.sqrt(variances.clip(0)))


def summarised(measures: Path) -> dict[str, Any]:
    """Compute the built-in reference from a table of an id, a site and FreeSurfer's measures."""
    people = People.read(measures, None)
    logs = np.log(np.where(people.values > 0, people.values, np.nan))
    z = People("", people.keys, people.ids, logs, people.sites).z_scores()
    matrix = z.T @ z / (len(z) - 1)
    return {
        "names": [key.name for key in people.keys],
        "correlations": np.round(1000 * matrix[np.tril_indices_from(matrix, -1)]).astype(np.int16),
        "people": len(z),
        "studies": len(set(people.sites)),
    }


if __name__ == "__main__":
    np.savez_compressed(BUILT_IN, **summarised(Path(sys.argv[1])))
