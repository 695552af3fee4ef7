"""Change, slope, and labels that change between visits."""

import numpy as np
import pytest

from psyfold.workflow.plan import plan_study

TIMED = {"visit": "visit", "time": {"column": "months", "unit": "months"}}


def follow(folder, values, months, **columns):
    """`values` and `months` are subjects by visits."""
    count, visits = np.shape(values)
    folder.table(
        "cohort.tsv",
        **{
            "participant_id": np.repeat([f"s{n}" for n in range(count)], visits),
            "group": np.repeat(["FEP", "HC"] * (count // 2), visits),
            "visit": [*range(1, visits + 1)] * count,
            "months": np.ravel(months),
            "size": np.ravel(values),
        }
        | columns,
    )


def plan(folder, cohort=(), **settings):
    return folder.plan(cohort=TIMED | dict(cohort), path="cohort.tsv", **settings)


def test_a_slope_is_a_line_through_every_visit(folder):
    random = np.random.default_rng(0)
    values, months = random.normal(100, 5, (8, 4)), random.uniform(6, 20, (8, 4)).cumsum(axis=1)
    values[0, 0] = values[1, 2] = values[7, 1:] = np.nan
    follow(folder, values, months)
    found = plan(folder, timepoint="slope")
    known = [(m[v > 0], v[v > 0]) for m, v in zip(months[:7], values, strict=False)]
    losses = [[-np.polyfit(m / 12, v, 1)[0] / v[0]] for m, v in known]
    np.testing.assert_allclose(found["measures"]["values"], losses)
    assert found["people"]["confounds"]["interval"] == pytest.approx([np.ptp(m) for m, _ in known])
    assert list(found["exclusions"]) == ["s7"]
    assert "unused" not in str(found["notes"])
    assert "leaves 11 of 23 visits unused" in str(plan(folder, timepoint="change")["notes"])


def test_a_slope_needs_times(folder):
    assert "needs `cohort.visit` and `cohort.time`" in folder.problem(timepoint="slope")


@pytest.mark.parametrize("timepoint", ["change", "slope"])
@pytest.mark.parametrize("lowest", [-1.5, 0, 0.01])
def test_a_measure_that_reaches_zero_changes_by_a_difference(folder, timepoint, lowest):
    first = np.array([lowest, 0.3, 1, 2, 3, 4])
    follow(folder, np.transpose([first, first + 0.25]), [[0, 12]] * 6)
    found = plan(folder, timepoint=timepoint)
    np.testing.assert_allclose(found["measures"]["values"], [[-0.25]] * 6)
    assert "a difference and not a ratio: size" in str(found["notes"])


def test_new_subjects_change_as_the_models_did(folder):
    settings = {"path": "cohort.tsv", "timepoint": "slope", "features": {"a": "s*"}}
    follow(folder, [[n - 3, n] for n in range(6)], [[0, 12]] * 6)
    trained = plan_study(folder.study(cohort=TIMED, **settings))["a"].found
    follow(folder, [[4, 3], [8, 6]], [[0, 24]] * 2, spare=[1, 2, 3, 4])
    new = plan_study(folder.study(cohort=TIMED, **settings), labelled=False)["a"]
    assert list(new.source.incompatibilities(trained.recipe, {}, new.found)) == []
    recipe = new.source.recipe_for(trained.recipe, new.found)
    assert new.source.gather(new.found.subjects, recipe, {})[0].values.tolist() == [[0.5], [1]]
    assert new.cohort["confounds"] == {"interval": [24, 24]}


def test_the_interval_is_audited_if_it_varies(folder):
    follow(folder, [[9, 8]] * 6, [[0, 12]] * 6)
    assert plan(folder, timepoint="change")["people"]["confounds"] == {}
    follow(folder, [[9, 8]] * 6, [[0, 24], [0, 12]] * 3)
    assert plan(folder, timepoint="change")["people"]["confounds"] == {"interval": [24, 12] * 3}
    assert plan(folder)["people"]["confounds"] == {}
    assert "not audited" in str(plan(folder, {"time": None}, timepoint="change")["notes"])


@pytest.fixture
def converting(folder):
    histories = [["FEP", "", ""], ["HC", "", "HC"]] * 3 + [["HC", "FEP", ""], ["MCI", "HC", "FEP"]]
    follow(folder, np.arange(24).reshape(8, 3) + 50, [[0, 6, 12]] * 8, group=np.ravel(histories))
    return folder


@pytest.mark.parametrize(
    ("cohort", "timepoint", "labels"),
    [
        ({}, "baseline", [0]),
        ({}, "followup", [1, 0]),
        ({"label_visit": "last"}, "baseline", [1, 1]),
        ({"label_visit": "first"}, "followup", [0]),
    ],
)
def test_a_label_that_changes(converting, cohort, timepoint, labels):
    found = plan(converting, cohort, timepoint=timepoint)
    assert found["people"]["labels"] == [1, 0] * 3 + labels
    assert len(found["people"]["ids"]) + len(found["exclusions"]) == 8
    assert ("label changes between visits" in str(found["notes"])) == (not cohort)


def test_the_label_of_a_named_visit_is_never_borrowed(converting):
    study = converting.study(cohort=TIMED | {"label_visit": "ses-3"}, path="cohort.tsv")
    with pytest.raises(ValueError, match=r"1 FEP and 3 HC.*no label at the visit"):
        plan_study(study)
    assert "one of 1, 2, 3" in converting.problem(
        cohort=TIMED | {"label_visit": 9}, path="cohort.tsv"
    )


def test_someone_is_among_the_others_only_at_their_visit(converting):
    for timepoint, others in (("baseline", ["s7"]), ("followup", None)):
        cohort = TIMED | {"others": "MCI"}
        study = converting.study(cohort=cohort, path="cohort.tsv", timepoint=timepoint)
        found = plan_study(study)["a"]
        assert (found.others and found.others.cohort["ids"], found.exclusions) == (others, {})
