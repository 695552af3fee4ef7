from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare

from psyfold.errors import InputError
from psyfold.evaluation.folds import Design, outer_splits
from psyfold.evaluation.shuffles import permuted_labels
from psyfold.evaluation.splits import Splits


def related(noise, seed):
    random = np.random.default_rng(seed)
    labels = random.permutation(np.arange(60) < 25).astype(int)
    return replace(noise(seed, 60, families=random.integers(45, size=60)), labels=labels)


@given(seed=st.integers(0, 999), scheme=st.sampled_from(["loo", 2, 5, "site"]))
def test_everyone_is_tested_once_and_never_beside_a_relative(noise, seed, scheme):
    subjects = related(noise, seed)
    splits = Splits(subjects, scheme, True, [seed])
    splits = [splits[k] for k in range(len(splits))]
    assert sorted(np.concatenate([split.test for split in splits])) == list(range(60))
    for split in splits:
        assert not set(subjects.families[split.train]) & set(subjects.families[split.test])
    if scheme != "site":
        assert len({tuple(np.bincount(subjects.labels[split.train])) for split in splits}) == 1


def test_rebalanced_leave_one_out_drops_one_of_the_other_class(noise):
    subjects = noise(0)
    assert np.bincount(subjects.labels[Splits(subjects, "loo", True, [0])[3].train]).tolist() == [
        11,
        11,
    ]
    assert len(Splits(subjects, "loo", False, [0])[3].train) == 23


def test_repeats_are_stratified_and_differ(noise):
    subjects = noise(0, 40)
    splits = Splits(subjects, 5, True, [0], repeats=2)
    assert [subjects.labels[splits[k].test].sum() for k in range(10)] == [4] * 10
    assert len({tuple(splits[k].test) for k in range(10)}) == 10


def test_a_fold_without_a_class_is_refused(noise):
    subjects = noise(0, sites=np.array(["a", "b"] * 12))
    with pytest.raises(InputError, match="no controls to train on"):
        Splits(subjects, "site", True, [0])[0]


@given(seed=st.integers(0, 999))
def test_permutations_keep_sites_and_families_whole(noise, seed):
    subjects = related(noise, seed)

    def make_ups(labels):
        members = list(zip(subjects.sites, labels, strict=True))
        rows = [np.flatnonzero(subjects.families == family) for family in set(subjects.families)]
        return Counter(tuple(sorted(members[k] for k in family)) for family in rows)

    labels = permuted_labels(subjects, [seed])
    assert make_ups(labels) == make_ups(subjects.labels)
    assert (labels != subjects.labels).any()


@given(seed=st.integers(0, 999), patients=st.integers(6, 18), sites=st.integers(1, 2))
def test_leave_one_out_needs_a_fit_for_each_of_the_larger_group(noise, seed, patients, sites):
    labels, names = np.arange(48) // 2 < patients, np.array(["a", "b"][:sites] * (48 // sites))
    subjects = replace(noise(seed, 48, sites=names), labels=labels.astype(int))
    groups = list(outer_splits(subjects, Design(seed=seed), True).by_training_set())
    assert len(groups) == 2 * max(patients, 24 - patients)
    assert sorted(index for folds in groups for index in folds) == list(range(48))
    for folds in groups:
        train = next(iter(folds.values())).train
        assert not any(np.isin(split.test, train).any() for split in folds.values())


def test_who_sits_out_is_left_to_chance(noise):
    subjects = noise(0)
    trains = (Splits(subjects, "loo", True, [seed])[0].train for seed in range(600))
    absent = [np.delete(np.arange(24), train) for train in trains]
    counts = np.bincount(np.ravel(absent))
    assert chisquare(counts[subjects.labels != subjects.labels[0]]).pvalue > 0.01
