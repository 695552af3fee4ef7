"""Every kind of claim that a report can make: how often it is false, and how often it is found.

claims.md has the designs and the results.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd

from benchmarks.cohorts import DATA, abide, cross_validated, fused, on_fresh, patches, planted
from benchmarks.confounded import DESIGNS, drawn
from psyfold.evaluation.dataset import Dataset, join
from psyfold.evaluation.folds import Design, fit_fold
from psyfold.evaluation.procedure import Procedure
from psyfold.evaluation.saved import SavedModel
from psyfold.evaluation.shuffles import permuted_labels
from psyfold.evaluation.splits import Split
from psyfold.features import Block, Features
from psyfold.prediction.harmonising import Harmonised
from psyfold.prediction.scoring import Prediction
from psyfold.statistics import explanations
from psyfold.statistics.audit import differing
from psyfold.statistics.confound_baseline import (
    ConfoundBaseline,
    _log_ratios,
    _scores,
    imaging_evidence,
)
from psyfold.statistics.correlates import partial_spearman
from psyfold.statistics.intervals import FOLD_DEPENDENCE
from psyfold.statistics.regions import LEVEL, Differences
from psyfold.statistics.summary import Estimate
from psyfold.statistics.verdict import Verdict, fusion_sentence

Row = dict[str, str | float]
Claims = dict[str, Any]  # whether each was made in one cohort, or the share of it
FIRST_SEED = 50_000  # the tests were designed on seeds below 2,000
LATER_SEED = 60_000  # for two tables whose first results led to changes
RIDGE, FOLDS, EFFECT = Procedure("ridge"), 5, 1.3


def misses(name: str, estimate: Estimate, truth: float) -> Claims:
    if estimate["value"] is None:
        return {}
    return {
        f"{name}: the truth is below": truth < estimate["low"],
        f"{name}: the truth is above": truth > estimate["high"],
    }


def verdicts(design: str, seed: int, true: bool) -> Claims:
    subjects, new = (drawn(design, seed, EFFECT * true, sample=k) for k in (0, 1))
    scored = cross_validated(subjects, RIDGE, FOLDS)
    external = replace(on_fresh(new, RIDGE.fit(subjects, [0])[0].scores(new)), dependence=1)
    adjusted = external.adjusted(new.confounds)
    return {
        "Imaging adds information": Verdict(
            scored.estimate("auc"), scored.adjusted(subjects.confounds)
        ).adds,
        "The same from `predict`": Verdict(external.estimate("auc"), adjusted).adds,
        "`others` lie above comparable controls": (adjusted["low"] or 0) > 0.5,
    }


def chance(design: str, seed: int, true: bool) -> Claims:
    subjects = drawn(design, seed, EFFECT * true, confounding=0)
    scored = cross_validated(subjects, RIDGE, FOLDS)
    auc, observed = scored.estimate("auc"), scored.statistic("auc")
    # With 19 permutations p is 0.05 only if all fall short, so the first that does not settles it.
    shuffled = (replace(subjects, labels=permuted_labels(subjects, [seed, k])) for k in range(19))
    beaten = (cross_validated(s, RIDGE, FOLDS).statistic("auc") < observed for s in shuffled)
    return {
        "Beats chance, by its interval": auc["low"] > 0.5,
        "Beats chance, by 19 permutations": all(beaten),
    }


def confounding(design: str, seed: int, true: bool) -> Claims:
    subjects = drawn(design, seed, confounding=true)
    baseline = ConfoundBaseline.of(subjects, Design())
    alone = max(baseline.scored.estimate("auc")["low"] or 0, baseline.across_sites["low"] or 0)
    columns = dict(enumerate(subjects.confounds[:, :3].T.tolist()))
    columns |= {"site": subjects.sites.tolist()} if design == "sites" else {}
    return {
        "The confounds alone separate the groups": alone > 0.5,
        "The groups differ in a confound": bool(
            differing(columns, subjects.labels, subjects.families)
        ),
    }


def gain(design: str, seed: int, true: bool) -> Claims:
    subjects = drawn(design, seed, 2.0 * true)
    scores = cross_validated(subjects, RIDGE, FOLDS).scores[0]
    baseline = ConfoundBaseline.of(subjects, Design())
    evidence = imaging_evidence(
        subjects, scores, Design(), lambda *fold: fit_fold(subjects, RIDGE, *fold).scores
    )
    lead = baseline.plus(evidence)[1].minus(baseline.scored, "auc", FOLD_DEPENDENCE)
    if not true:
        return {"`combined` beats `confounds`": lead["low"] > 0}
    # The true gain is that on fresh subjects, of both models as fitted on the whole cohort.
    fresh = drawn(design, seed, 2.0, sample=1, times=20)
    both = replace(
        subjects,
        labels=np.append(subjects.labels, fresh.labels),
        confounds=np.vstack([subjects.confounds, fresh.confounds]),
        **{
            key: np.append(getattr(subjects, key), getattr(fresh, key))
            for key in ("sites", "families")
        },
    )
    both = replace(both, covariates=np.empty((len(both), 0)))
    split = Split(*np.split(np.arange(len(both)), [len(subjects)]))
    scores = np.append(scores, RIDGE.fit(subjects, [0])[0].scores(fresh))
    alone, added = _scores(both, split)[0], _log_ratios(both, scores, split.train)[split.test]
    truth = on_fresh(fresh, alone + added).value("auc") - on_fresh(fresh, alone).value("auc")
    return {"`combined` beats `confounds`": lead["low"] > 0} | misses(
        "false: Its gain", lead, truth
    )


def fusion_of(first: Dataset, second: Dataset, outer: int = FOLDS) -> str:
    both, *parts = (cross_validated(s, RIDGE, outer) for s in (fused(first, second), first, second))
    return fusion_sentence(both, dict(zip("ab", parts, strict=True)), first.confounds)


def fusion(design: str, seed: int, true: bool) -> Claims:
    """The first part has an effect. The second has another, or only follows the confounds."""
    first = drawn(design, seed, 1.6, followed=0)
    sentence = fusion_of(first, drawn(design, seed, 1.6 * true, part=1, followed=3 * (not true)))
    return {"Fusion helps": sentence.startswith("Fusion helps")}


def regions(design: str, seed: int, true: bool) -> Claims:
    subjects = drawn(design, seed, width=200)
    subjects.features[:, :5] += 1.2 * true * subjects.labels[:, None]
    differences = Differences.of(subjects, seed)
    if true:
        return {"A region differs": np.mean(differences.p[:5] <= LEVEL)}
    return {
        "A region differs": (differences.p <= LEVEL).any(),
        "A region's interval excludes 0": np.mean(abs(differences.difference) > differences.margin),
    }


def correlate(design: str, seed: int, true: bool) -> Claims:
    """Among the patients, a score and a symptom both follow the confounds."""
    first, second = (drawn(design, seed, width=1, part=k, followed=1.5) for k in (0, 1))
    rows = first.labels == 1
    score, symptom = first.features[rows, 0], second.features[rows, 0]
    families = len(set(first.families[rows]))
    p = partial_spearman(symptom + 0.6 * true * score, score, first.confounds[rows], families)["p"]
    return {"The score follows a correlate": (p or 1) <= LEVEL}


def gate(design: str, seed: int, true: bool) -> Claims:
    """A true effect moves from the first of two features to the second with age."""
    subjects = drawn(design, seed, width=2, followed=1)
    age, ids = subjects.confounds[:, :1], np.arange(len(subjects)).astype(str)
    values = (
        subjects.features + 2 * true * np.hstack([age > 0, age <= 0]) * subjects.labels[:, None]
    )
    table = Features(ids, values, [Block(name, [name]) for name in "xy"])
    people = {"labels": subjects.labels, "covariates": {"age": age[:, 0]}, "confounds": {}}
    people |= {
        "ids": ids,
        "sites": subjects.sites.tolist(),
        "families": list(map(str, subjects.families)),
    }
    saved = SavedModel.fit(table, people, {"method": "co-mkl"}, seed, {})
    with patch.object(explanations, "REFITS", (19,)):
        p = explanations.gate_curves(saved, join(table, people), subjects.confounds, seed)["p"][0]
    return {"A gate differs from shuffled labels": p <= LEVEL}


def intervals(design: str, seed: int, true: bool) -> Claims:
    """The truth is what a model of the whole cohort does on fresh subjects."""
    effect = (0, 1, 2, 3.5)[seed % 4]
    subjects, fresh = (drawn(design, seed, effect, sample=k, times=1 + 19 * k) for k in (0, 1))
    runs, truths = [], []
    for columns in (slice(None), slice(8)):  # a second method has only some of the features
        cohort, new = (
            replace(s, features=s.features[:, columns], blocks=s.blocks[columns])
            for s in (subjects, fresh)
        )
        runs.append(cross_validated(cohort, RIDGE, FOLDS))
        truths.append(on_fresh(new, RIDGE.fit(cohort, [0])[0].scores(new)))
    women = runs[0].across_folds().among(subjects.confounds[:, 1] == 0).estimate("auc")
    claims = misses(
        "AUC of a subgroup", women, truths[0].among(fresh.confounds[:, 1] == 0).value("auc")
    )
    for metric, name in (("auc", "AUC"), ("balanced_accuracy", "Balanced accuracy")):
        claims |= misses(name, runs[0].estimate(metric), truths[0].value(metric))
    lead = truths[0].value("auc") - truths[1].value("auc")
    return claims | misses("Paired difference", runs[0].minus(runs[1], "auc"), lead)


# Each with its number of cohorts for the error, and for the power.
KINDS: list[tuple[Callable[[str, int, bool], Claims], int, int]] = [
    (verdicts, 1000, 200),
    (chance, 300, 30),
    (confounding, 200, 50),
    (gain, 100, 100),
    (fusion, 200, 100),
    (regions, 600, 50),
    (correlate, 1000, 200),
    (gate, 200, 20),
    (intervals, 800, 0),
]


def percents(
    claims: Callable[[int], Claims], count: int, first: int = FIRST_SEED
) -> dict[str, float]:
    made = defaultdict(list)
    for seed in range(first, first + count):
        for name, value in claims(seed).items():
            made[name].append(value)
    return {name: 100 * np.mean(values) for name, values in made.items()}


def table(kinds: list = KINDS) -> Iterator[Row]:
    for kind, nulls, effects in kinds:
        rows: dict[str, Row] = defaultdict(dict)
        for design in DESIGNS:
            errors = percents(partial(kind, design, true=False), nulls)
            powers = percents(partial(kind, design, true=True), effects)
            for name, error in errors.items():
                power = f" ({powers[name]:.0f})" if name in powers else ""
                rows[name] |= {"cohorts": f"{nulls} ({effects})" if power else nulls}
                rows[name][design] = f"{error:.1f}{power}"
            for name in filter(lambda name: name.startswith("false: "), powers):
                rows[name[7:]] |= {"cohorts": effects, design: f"{powers[name]:.1f}"}
        yield from ({"% false (% found)": name} | row for name, row in rows.items())


def regions_on(host: np.ndarray, patients: int, controls: int, spread: float, seed: int) -> Claims:
    """Real features under made-up labels, with the patients' deviations widened."""
    random, labels = np.random.default_rng(seed), np.repeat([1, 0], [patients, controls])
    features = (host - host.mean(axis=0))[random.permutation(len(host))[: len(labels)]]
    features *= np.where(labels, spread, 1)[:, None]
    confounds, blocks = random.normal(size=(len(labels), 2)), np.zeros(host.shape[1], int)
    subjects = Dataset.of(features, labels, blocks, confounds=confounds)
    return {"": (Differences.of(subjects, seed).p <= LEVEL).any()}


def real_regions() -> Iterator[Row]:
    measures = pd.read_csv(DATA / "abide" / "freesurfer.tsv.gz", sep="\t").select_dtypes("number")
    complete = measures.loc[:, (measures > 0).mean() > 0.98].dropna(axis=1).to_numpy(float)
    for name, host in (("ALFF", abide().features), ("FreeSurfer", complete)):
        yield {"% of 400 cohorts with a false region": f"ABIDE's {name}"} | {
            f"{p}:{c}, {spread} × SD": percents(
                partial(regions_on, host, p, c, spread), 400, LATER_SEED
            )[""]
            for p, c, spread in ((20, 100, 1.5), (20, 100, 2), (23, 23, 2))
        }


def fusion_lead(effect: float, confounded: bool, seed: int) -> Claims:
    """Two parts of 10 features with independent effects, and 110 subjects in each group."""
    parts = [
        [
            drawn("curved", seed, effect, 10, part, sample, times, confounding=confounded, size=220)
            for part in (0, 1)
        ]
        for sample, times in ((0, 1), (1, 10))
    ]
    both, *alone = (
        on_fresh(new, RIDGE.fit(cohort, [0])[0].scores(new)).value("auc")
        for cohort, new in zip(*([fused(*pair), *pair] for pair in parts), strict=True)
    )
    helps = fusion_of(*parts[0], 10).startswith("Fusion helps")
    return {"true lead × 100": both - max(alone), "% Fusion helps": helps}


def interval_of(method: str, make: Callable[[int], Dataset], seed: int) -> Claims:
    everyone, procedure = make(seed), Procedure(method)
    cohort, fresh = everyone[np.arange(46)], everyone[np.arange(46, len(everyone))]
    auc = cross_validated(cohort, procedure).estimate("auc")
    truth = on_fresh(fresh, procedure.fit(cohort, [0])[0].scores(fresh)).value("auc")
    return {"AUC": auc["value"], "truth": truth, "width": auc["high"] - auc["low"]} | {
        "below": truth < auc["low"],
        "above": truth > auc["high"],
    }


def small_cohorts(count: int = 100) -> Iterator[Row]:
    def sparse(size: float) -> Callable[[int], Dataset]:
        return partial(patches, n=646, effect="sparse", size=size, shape=(8, 8, 5))

    cases = [
        (method, f"sparse, d = {size}", sparse(size))
        for method, size in (
            ("adaptive", 1.0),
            ("mlmt-ts", 1.0),
            ("adaptive", 0.3),
            ("mlmt-ts", 0.6),
        )
    ]
    if DATA.is_dir():
        host = replace(abide(), sites=np.full(954, ""))
        on_abide = partial(planted, host, n=646, effect="mixed", size=0.8)
        cases.append(("adaptive", "planted on ABIDE", on_abide))
    for method, effect, make in cases:
        means = percents(partial(interval_of, method, make), count, LATER_SEED)
        yield {f"{count} cohorts of 46, all in %": f"{method}, {effect}"} | means


def new_site(seed: int) -> Claims:
    """A model of 50 patients and 50 controls meets a shifted site of 20 and 180."""
    random = np.random.default_rng([seed, 15])
    tables, cohorts = [], []
    for site, (patients, controls) in enumerate(((50, 50), (20, 180))):
        labels = np.repeat([1, 0], [patients, controls])
        ids = [f"{site}-{k}" for k in range(len(labels))]
        values = random.normal(20 + 0.5 * labels[:, None], size=(len(labels), 20))
        values += site * random.normal(0.5, 0.5, 20)
        tables.append(Features(np.array(ids), values, [Block("", list(map(str, range(20))))]))
        people = {"ids": ids, "labels": labels, "covariates": {}, "confounds": {}}
        cohorts.append(people | dict.fromkeys(("sites", "families")))
    saved = SavedModel.fit(tables[0], cohorts[0], {"method": "ridge"}, seed, {})
    controls = cross_validated(join(tables[0], cohorts[0]), RIDGE, FOLDS).scores[0, 50:]
    profile = {"models": {"": {"margin": -controls.mean() / controls.std(ddof=1)}}}
    plain = Prediction.of(saved, tables[1], cohorts[1], None, np.zeros(200, bool))
    unlabelled = Harmonised.of(plain, saved, cohorts[1] | {"labels": [-1] * 200}, None, 0)
    anchored = Harmonised.of(plain, saved, cohorts[1], profile, 20)
    return {"in training": np.mean(controls <= 0)} | {
        name: np.mean(moved.prediction.scores[(labels == 0) & ~moved.anchors] <= 0)
        for name, moved in (("--harmonise, unlabelled", unlabelled), ("--anchor", anchored))
    }


def run() -> Iterator[Row]:
    yield from table()
    if DATA.is_dir():
        yield from real_regions()
    for effect, confounded in ((1.0, False), (1.4, False), (1.8, False), (1.4, True)):
        name = f"effects of {effect}{', confounded' * confounded}"
        yield {"200 cohorts of 220": name} | percents(partial(fusion_lead, effect, confounded), 200)
    yield from small_cohorts()
    yield {"200 new sites": "specificity in %"} | percents(new_site, 200)
