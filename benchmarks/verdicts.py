"""The part of `calibration` that concerns confounds and sites."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np

from benchmarks import confounded as made
from benchmarks.cohorts import cross_validated, on_fresh
from psyfold.evaluation.dataset import Dataset
from psyfold.evaluation.folds import Design
from psyfold.evaluation.procedure import Procedure
from psyfold.evaluation.recognition import TrainingSubjects
from psyfold.features import Block, Features
from psyfold.statistics.confound_baseline import ConfoundBaseline
from psyfold.statistics.metrics import Metrics
from psyfold.statistics.verdict import Verdict

Row = dict[str, str | float]
SEEDS = range(10_000, 10_200)  # the test was designed on seeds below 1,000
WIDTHS = (4, 40, 200)  # features, in turn
ADAPTIVE, RIDGE = Procedure("adaptive"), Procedure("ridge")


def adds(scored: Metrics, subjects: Dataset) -> bool:
    return Verdict(scored.estimate("auc"), adjusted=scored.adjusted(subjects.confounds)).adds


def cohorts(n: int, shape: str | None, count: int = len(SEEDS), **more: float) -> Iterator[Dataset]:
    """Without a `shape`, all of them in turn."""
    for seed in SEEDS[:count]:
        own = shape or made.SHAPES[seed // len(WIDTHS) % len(made.SHAPES)]
        yield made.confounded(seed, n, own, **{"width": WIDTHS[seed % len(WIDTHS)]} | more)


def same(subjects: Dataset) -> Dataset:
    return subjects


def gated(subjects: Dataset) -> Dataset:
    return replace(subjects, covariates=subjects.confounds[:, :1])


def other_designs() -> Iterator[Row]:
    designs = [
        ("mlmt-ts", Procedure("mlmt-ts"), same, 46, "loo", 180),
        ("mlmt-ts", Procedure("mlmt-ts"), same, 200, 10, 72),
        ("co-mkl, gated by age", Procedure("co-mkl"), gated, 46, "loo", 72),
        ("co-mkl, gated by age", Procedure("co-mkl"), gated, 200, 5, 72),
        ("adaptive", ADAPTIVE, same, 46, 5, 180),
        ("ridge", RIDGE, same, 200, "loo", 72),
        ("age as a covariate", ADAPTIVE, gated, 200, 10, 180),
        ("siblings", ADAPTIVE, made.in_families, 200, 10, 180),
        ("wild and missing ages", ADAPTIVE, made.with_flaws, 200, 10, 180),
        ("regress", Procedure("adaptive", remedies=["regress"]), same, 200, 10, 180),
        ("overlap", Procedure("adaptive", remedies=["overlap"]), same, 200, 10, 180),
    ]
    for name, procedure, change, n, outer, count in designs:
        each = map(change, cohorts(n, None, count))
        share = np.mean([adds(cross_validated(s, procedure, outer), s) for s in each])
        yield {"no effect, all shapes": name, "n": n, "outer": str(outer), "cohorts": count} | {
            "% adds": 100 * share
        }


def sites_alone() -> Iterator[Row]:
    combat = Procedure("adaptive", remedies=["combat"])
    for procedure, n, sites, outer in (
        (ADAPTIVE, 46, 3, "loo"),
        (Procedure("mlmt-ts"), 46, 3, "loo"),
        (combat, 46, 3, "loo"),
        (ADAPTIVE, 200, 6, "site"),
        (ADAPTIVE, 200, 20, 10),
        (combat, 200, 20, 10),
        (ADAPTIVE, 600, 20, 10),
    ):
        results = []
        for subjects in cohorts(n, "sites", 120, sites=sites):
            scored = cross_validated(subjects, procedure, outer)
            accuracies = (each.value("balanced_accuracy") for each in (scored, scored.pooled()))
            results.append([scored.value("auc"), *accuracies, 100 * adds(scored, subjects)])
        columns = ("mean AUC", "balanced accuracy", "the same across sites", "% adds")
        name = " with ".join([procedure.method, *procedure.remedies])
        design = {"120 cohorts, site effects alone": name, "n": n, "sites": sites}
        yield design | {"outer": str(outer)} | dict(zip(columns, np.mean(results, 0), strict=True))


def paired_covers(other: str, effect: float, seed: int) -> list[bool]:
    everyone = made.confounded(seed, 2046, "none", effect, WIDTHS[seed % len(WIDTHS)])
    order = np.argsort(everyone.labels, kind="stable")
    cohort, fresh = everyone[np.roll(order, 23)[:46]], everyone[np.roll(order, 23)[46:]]
    procedures = ADAPTIVE, Procedure(other)
    mine, theirs = (cross_validated(cohort, each) for each in procedures)
    new = [on_fresh(fresh, each.fit(cohort, [0])[0].scores(fresh)) for each in procedures]
    covers = []
    for metric in ("auc", "balanced_accuracy"):
        found, truth = mine.minus(theirs, metric), new[0].value(metric) - new[1].value(metric)
        covers.append(found["low"] <= truth <= found["high"])
    return covers


def by_site_covers(sites: int, each: int, seed: int) -> list[bool]:
    everyone = made.varying_by_site(seed, sites + 60, each)
    cohort, fresh = (everyone[rows] for rows in np.split(np.arange(len(everyone)), [sites * each]))
    found = cross_validated(cohort, ADAPTIVE, "site").estimates()
    new = on_fresh(fresh, ADAPTIVE.fit(cohort, [0])[0].scores(fresh))
    metrics = ("auc", "balanced_accuracy")
    return [found[k]["low"] <= new.value(k) <= found[k]["high"] for k in metrics]


def coverage() -> Iterator[Row]:
    for name, covers in {
        "adaptive minus mlmt-ts, n = 46, no effect": partial(paired_covers, "mlmt-ts", 0),
        "adaptive minus mlmt-ts, n = 46, effect 1.5": partial(paired_covers, "mlmt-ts", 1.5),
        "adaptive minus ridge, n = 46, effect 1.5": partial(paired_covers, "ridge", 1.5),
        "adaptive minus mlmt-ts, n = 46, effect 3": partial(paired_covers, "mlmt-ts", 3),
        "new sites, from 3 of 100": partial(by_site_covers, 3, 100),
        "new sites, from 6 of 100": partial(by_site_covers, 6, 100),
        "new sites, from 20 of 30": partial(by_site_covers, 20, 30),
    }.items():
        auc, accuracy = 100 * np.mean([covers(seed) for seed in SEEDS], axis=0)
        yield {"% of 200 intervals that cover": name, "AUC": auc, "balanced accuracy": accuracy}


def matched_groups() -> Iterator[Row]:
    for n, columns, slack in ((46, 2, 0.1), (46, 4, 0.7), (200, 8, 0.1), (200, 4, 1.5)):
        each = (made.matched(seed, n, columns, slack) for seed in SEEDS)
        aucs = [ConfoundBaseline.of(subjects, Design()).scored.estimate("auc") for subjects in each]
        yield {
            "200 matched cohorts": f"n = {n}, {columns} confounds, pairs {slack} SD apart",
            "mean AUC of confounds": np.mean([auc["value"] for auc in aucs]),
            "% that exclude 0.5": 100 * np.mean([not a["low"] <= 0.5 <= a["high"] for a in aucs]),
        }


def taken_for_later_scans(seed: int, n: int, width: int, reliability: float, few: bool) -> bool:
    """Two tables with the same ids and labels, and an effect of 2 SD in every feature."""
    random, labels = np.random.default_rng(seed), np.arange(n) % 2
    shared, *own = random.normal(size=(3, n, width))
    ids, blocks = np.arange(n).astype(str), [Block("", [""] * width)]
    values = reliability**0.5 * shared + (1 - reliability) ** 0.5 * np.array(own)
    first, second = (Features(ids, each + 2 * labels[:, None], blocks) for each in values)
    return TrainingSubjects.of(first, {"families": None}).are_measured_again(
        second, labels[:, None], presumed=few
    )


def later_scans() -> Iterator[Row]:
    for (n, width), few in product(((10, 68), (46, 2), (46, 68)), (True, False)):
        name = f"{n} shared ids, {'among more others' if few else 'alone'}, {width} features"
        row: Row = {"% of 1,000 cohorts taken for later scans": name}
        for reliability in (0, 0.5, 0.9):
            found = [taken_for_later_scans(k, n, width, reliability, few) for k in range(1000)]
            row[f"reliability {reliability}"] = 100 * np.mean(found)
        yield row


PARTS = (other_designs, sites_alone, coverage, matched_groups, later_scans)
