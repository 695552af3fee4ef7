"""What a fitted model relies on, as arrays for the report to draw: weights, patterns and gates."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from psyfold.arrays import Floats, Integers, weight_below
from psyfold.evaluation.dataset import Coding, Dataset, indicators
from psyfold.evaluation.preparation import Scaler
from psyfold.evaluation.procedure import Classifier, Procedure
from psyfold.evaluation.saved import SavedModel
from psyfold.evaluation.shuffles import shuffles
from psyfold.methods.registry import METHODS
from psyfold.statistics.audit import MOST_CODES
from psyfold.statistics.confound_model import ConfoundModel
from psyfold.statistics.confound_terms import EVERYONE, filled
from psyfold.statistics.intervals import permutation_p

PROPENSITY_BANDS = 5
POINTS = 50  # along a quantity
REFITS = (199, 99, 39)  # for the band, and again for the test
_MOST_WORK = 4e7  # refits times the kernel entries of one; the most refits within it are made


@dataclass(frozen=True)
class _Sweep:
    """One covariate over its range or its categories, with the others at their means."""

    covariates: Floats  # points by coded covariates
    values: Floats  # of each point; for a category, its number
    levels: list[str]  # of each point; empty along a quantity
    subjects: Floats  # each subject's value
    columns: list[int]  # among the coded covariates


def explain(
    saved: SavedModel, subjects: Dataset, confounds: Floats, frequency: Floats, seed: int
) -> dict[str, Any]:
    """Describe a model. `weight`, `pattern` and `frequency` follow the regions table's rows."""
    model = saved.classifier.model
    explanation = METHODS[saved.procedure.method].explain(model)
    evidence: dict[str, Any] = (
        gate_curves(saved, subjects, confounds, seed) if explanation.gates else {}
    )
    if explanation.weights is not None:
        # A weight can have either sign just to cancel noise. The pattern (Haufe et al. 2014), each
        # feature's correlation with the score, shows the direction of the group difference.
        predictors = saved.classifier.preparation.apply(subjects)
        scores = model.scores(predictors).mean(axis=0)[:, None]
        pattern = Scaler.fit_apply(scores)[1][:, 0] @ predictors.features / (len(scores) - 1)
        evidence |= {"weight": explanation.weights, "pattern": pattern}
    if explanation.selected is not None:
        evidence["frequency"] = frequency
    for kind, shares in (("experts", explanation.experts), ("parts", explanation.parts)):
        if len(shares) > 1:
            evidence |= {
                kind: np.array(list(shares)),
                f"{kind}_shares": np.array([*shares.values()]),
            }
    return evidence


def gate_curves(
    saved: SavedModel, subjects: Dataset, confounds: Floats, seed: int
) -> dict[str, Any]:
    """Trace and test each gate. All covariates' points stand end to end, as `owners` says."""
    coding, subjects = saved.description["coding"]["covariates"], subjects.transformed()
    sweeps = [_sweep(name, coding, subjects.covariates) for name in coding]
    points = np.vstack([sweep.covariates for sweep in sweeps])
    owners = np.repeat(range(len(sweeps)), [len(sweep.values) for sweep in sweeps])
    procedure = _as_tuned(saved)
    gates = _gates(procedure.method, saved.classifier, points)

    work = len(subjects) ** 2 * len(procedure.grid(len(subjects))) * gates.shape[1]
    count = next((count for count in REFITS if count * work <= _MOST_WORK), REFITS[-1])
    largest = []
    for order in shuffles(_by_propensity(subjects, confounds), count, [seed, 6]):
        shuffled = replace(subjects, labels=subjects.labels[order])
        largest.append(max(_gains(procedure.fit(shuffled, [seed])[0], shuffled, sweeps)))
    refits = (procedure.fit(subjects[rows], [seed]) for rows in _resamples(subjects, count, seed))
    resampled = [_gates(procedure.method, classifier, points) for classifier, _ in refits]
    low, high = np.quantile(resampled, [0.025, 0.975], axis=0, method="weibull")

    kernels = [block.name for block in subjects.layout]
    return {
        "kernels": kernels if kernels[1:] else [f"{kernels[0]}, copy {copy}" for copy in (1, 2)],
        "covariates": list(coding),
        "owners": owners,
        "values": np.concatenate([sweep.values for sweep in sweeps]),
        "levels": [level for sweep in sweeps for level in sweep.levels],
        "gates": gates,
        "low": low,
        "high": high,
        "p": [permutation_p(gain, largest) for gain in _gains(saved.classifier, subjects, sweeps)],
        "refits": count,
        "subjects": [sweep.subjects for sweep in sweeps],
        "labels": subjects.labels,
    }


def _by_propensity(subjects: Dataset, confounds: Floats) -> Dataset:
    """Split the sites by the chance of being a patient, so that shuffles keep the confounding.

    Otherwise a gate that only reads the diagnosis from age would differ from shuffled labels.
    """
    labels = subjects.labels.astype(float)
    chances = labels - ConfoundModel.for_labels(filled(confounds), labels, EVERYONE).unexplained
    bands = (
        PROPENSITY_BANDS * weight_below(chances.round(9), chances.round(9)) / len(labels)
    ).astype(int)
    return replace(subjects, sites=np.char.add(bands.astype(str), subjects.sites))


def _sweep(name: str, coding: Coding, covariates: Floats) -> _Sweep:
    coded, levels = indicators(coding), coding[name]
    columns = [k for k, (column, _) in enumerate(coded) if column == name]
    given = covariates[:, columns]
    codes = np.unique(given)[:, None]
    if levels is None and (len(codes) > MOST_CODES or (codes % 1).any()):
        settings = np.linspace(given.min(axis=0), given.max(axis=0), POINTS)
        values, levels, subjects = settings[:, 0], [""] * POINTS, given[:, 0]
    else:
        settings = codes
        if levels:
            settings = np.array([[level == coded[k][1] for k in columns] for level in levels])
        values, levels = np.arange(len(settings)), levels or [f"{c:.0f}" for c in codes[:, 0]]
        subjects = (given[:, None] == settings).all(axis=2).argmax(axis=1)
    points = np.tile(covariates.mean(axis=0), (len(settings), 1))
    points[:, columns] = settings
    return _Sweep(points, values, levels, subjects, columns)


def _gates(method: str, classifier: Classifier, covariates: Floats) -> Floats:
    gates = METHODS[method].explain(classifier.model).gates
    assert gates
    return gates(classifier.preparation.covariates.apply(covariates))


def _gains(classifier: Classifier, subjects: Dataset, sweeps: list[_Sweep]) -> Iterator[float]:
    """How much closer the groups' scores come when each covariate is held at its mean.

    How far the gate moves would be a poor test, since it moves as far to fit noise.
    """
    scores, patient = classifier.scores(subjects), subjects.labels == 1
    for sweep in sweeps:
        held = subjects.covariates.copy()
        held[:, sweep.columns] = held[:, sweep.columns].mean(axis=0)
        lost = scores - classifier.scores(replace(subjects, covariates=held))
        yield float(lost[patient].mean() - lost[~patient].mean())


def _as_tuned(saved: SavedModel) -> Procedure:
    """Fix the grid point that the inner loop chose, which would be slow to choose each time."""
    axes = {f"{axis}s": [value] for axis, value in saved.description["chosen"].items()}
    return replace(saved.procedure, settings={**saved.procedure.settings, **axes})


def _resamples(subjects: Dataset, count: int, seed: int) -> Iterator[Integers]:
    """Draw whole families among those with the same groups, so that neither group runs out."""
    random = np.random.default_rng([seed, 7])
    members = [np.flatnonzero(subjects.families == family) for family in set(subjects.families)]
    kinds = np.array([np.unique(subjects.labels[rows]).mean() for rows in members])
    strata = [np.flatnonzero(kinds == kind) for kind in np.unique(kinds)]
    for _ in range(count):
        drawn = np.concatenate([random.choice(stratum, len(stratum)) for stratum in strata])
        yield np.concatenate([members[family] for family in drawn])
