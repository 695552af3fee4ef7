"""Cells that are no measurements, and workbooks of several sheets."""

import numpy as np
import openpyxl
import pytest

from psyfold.study.quantities import missing_codes

IDS = [f"s{n:02}" for n in range(48)]
AGES = [18 + n * 7 % 41 for n in range(48)]


def confound(folder, name, cells, **cohort):
    folder.enrol(IDS, **{name: cells})
    plan = folder.plan(cohort={"confounds": name} | cohort)
    return plan["people"]["confounds"][name], " ".join(plan["notes"])


@pytest.mark.parametrize("codes", [[999], [99], [-1], [0], [888, 999], [-9, 9999], [999.9], [1985]])
def test_codes_for_a_missing_age(folder, codes):
    ages, notes = confound(folder, "AGE_AT_SCAN", codes + AGES[len(codes) :])
    assert ages == [None] * len(codes) + AGES[len(codes) :]
    assert all(str(code) in notes for code in codes)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("age", [*range(60, 92), 99]),
        ("age", [*range(18, 60), 88]),
        ("age_months", [*range(60, 121), 130, 150]),
        ("age", [0, 1, 2, 6, 12, 24]),
        ("iq", [99, *range(110, 130)]),
        ("dose", [0, 300, 350, 400, 450, 600]),
        ("arm", [-1, 1, -1, 1]),
        ("change", [-9, -3.5, -1, 0, 2, 4]),
        ("change", [*range(-3, 12)]),
        ("eTIV", [-1.5, -1, 0, 0.5, 2]),
    ],
)
def test_extremes_are_no_codes(name, values):
    assert missing_codes(name, values) == set()


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("panss_total", [99, *range(30, 75, 2)]),
        ("gain", [-2, *range(1, 24)]),
        ("ados", [-9, *range(23)]),
    ],
)
def test_a_code_that_could_be_true_is_asked_about(folder, name, cells):
    folder.enrol(IDS[:24], **{name: cells})
    outcome = {"outcome": name, "label": None, "positive": [], "negative": []}
    for use in (outcome, {"correlates": name}, {"include": {name: {"max": 200}}}):
        assert f"{cells[0]} could be a true value" in folder.problems(cohort=use, tuning=None)[0]
    plan = folder.plan(cohort=outcome | {"quantities": name}, tuning=None)
    assert plan["people"]["labels"] == cells


def test_ages_in_years_and_months_are_refused(folder):
    ages = [age * (12 if n % 2 else 1) for n, age in enumerate(AGES)]
    folder.enrol(IDS, age=ages)
    assert "as if in two units" in folder.problem(cohort={"confounds": "age"})
    assert confound(folder, "age_days", ages)[0] == ages


def test_a_far_value_that_is_no_code_is_kept_and_named(folder):
    scores, notes = confound(folder, "iq", [1050, *range(80, 127)])
    assert (scores[0], "1050 is far from every other value" in notes) == (1050, True)


def test_a_head_of_no_size(folder):
    assert confound(folder, "ICV", [0] + [1400 + n for n in range(47)])[0][:2] == [None, 1400]


@pytest.mark.parametrize(("cell", "age"), [("89+", 89), (">89", 89), ("90 +", 90)])
def test_the_oldest_ages_are_capped(folder, cell, age):
    ages, notes = confound(folder, "age", [cell, *AGES[1:]])
    assert (ages, f"{cell} was read as {age}" in notes) == ([age, *AGES[1:]], True)


@pytest.mark.parametrize(
    ("name", "levels", "strays"),
    [
        ("sex", "MF", ["see notes"]),
        ("Gender", "MF", ["x", "x"]),
        ("sex", [1, 2], [3]),
        ("sex", [1, 2], ["unknown"]),
        ("hand", "RL", ["Rigth"]),
        ("hand", "RL", ["not recorded"] * 6),
    ],
)
def test_a_stray_word_is_no_category(folder, name, levels, strays):
    clean = [levels[n // 2 % 2] for n in range(48 - len(strays))]
    assert confound(folder, name, strays + clean)[0] == [None] * len(strays) + clean


def test_a_rating_that_thins_out_is_a_quantity(folder):
    ratings = [0] * 3 + [1] * 12 + [2] * 18 + [3] * 11 + [4] * 4
    assert confound(folder, "ados", ratings) == (ratings, "")


def test_a_small_category_stays(folder):
    hands = ["A", "A", *"RRRL" * 11, "R", "R"]
    assert confound(folder, "hand", hands) == (hands, "")


@pytest.mark.parametrize(
    ("name", "levels", "cohort", "are_codes"),
    [
        ("Scanner ID", 12, {}, True),
        ("magnet", 6, {}, True),
        ("magnet", 6, {"quantities": "magnet"}, False),
        ("magnet", 12, {"categories": "magnet"}, True),
        ("age", 6, {}, False),
        ("education", 6, {}, False),
        ("panss", 24, {}, False),
    ],
)
def test_numbers_that_name_scanners(folder, name, levels, cohort, are_codes):
    numbers = [10 + n % levels for n in range(48)]
    expected = list(map(str, numbers)) if are_codes else numbers
    assert confound(folder, name, numbers, **cohort)[0] == expected


@pytest.mark.parametrize(("name", "cell"), [("Left-Hippocampus", 0), ("eTIV", 0), ("mine", -1)])
def test_a_measure_that_failed_leaves_its_subject_out(folder, name, cell):
    folder.enrol(IDS)
    columns = {name: [cell] + [4000 + 13 * n for n in range(47)], "lesions": [0, 3, 40, 1] * 12}
    folder.table("measures.tsv", id=IDS, **columns)
    assert folder.plan(features={"a": "**"})["exclusions"] == {"s00": f"no value for {name}"}


@pytest.mark.parametrize("use", [{"cohort": {"confounds": "TIV"}}, {"adjust": "TIV"}])
def test_head_sizes_in_litres_and_millilitres_are_refused(folder, use):
    folder.enrol(IDS, TIV=[1.45, 1.62] + [1400 + n for n in range(46)])
    assert "for most subjects, but 1.54 for s00, s01" in folder.problem(**use)


def test_a_column_in_two_units_is_refused(folder):
    folder.enrol(IDS)
    folder.table("measures.tsv", id=IDS, size=[2506] + [2 + n / 50 for n in range(47)])
    assert "for most subjects, but 2.51e+03 for s00" in folder.problem()


@pytest.mark.parametrize("copied", ["every table", "one table"])
def test_a_row_of_measures_under_two_ids(folder, copied):
    folder.enrol(IDS)
    random = np.random.default_rng(0)
    for name, mean in (("lh", 2.5), ("rh", 2.6)):
        values = random.normal(mean, 0.15, (48, 20)).round(3)
        if name == "lh" or copied == "every table":
            values[30] = values[4].round(2)
        folder.table(f"{name}.tsv", id=IDS, **{f"{name}{n}": values[:, n] for n in range(20)})
    settings = {"path": ["lh.tsv", "rh.tsv"], "features": {"left": "lh*", "right": "rh*"}}
    assert "two ids: 's04' and 's30'" in folder.problem(**settings)
    assert len(folder.plan(exclude={"participant_id": "s30"}, **settings)["people"]["ids"]) == 47


def test_a_key_settles_the_decimal_mark(folder):
    folder.write("measures.tsv", "id\tsize\n" + "".join(f"0{n}\t2,50{n}\n" for n in range(1, 7)))
    assert "`cohort.decimal`" in folder.problem()
    assert folder.plan(cohort={"decimal": ","})["measures"]["values"][0] == [2.501]


def workbook(folder, name, **sheets):
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(folder.root / name)


def test_subjects_on_another_sheet_are_never_passed_over(folder):
    first = [["participant_id", "group"], *([subject, "FEP"] for subject in folder.ids[::2])]
    second = [["Group", "participant_id", "age"], *(["HC", s, "old"] for s in folder.ids[1::2])]
    workbook(folder, "c.xlsx", Patients=first, Controls=second, Backup=first)
    cohort = {"table": "c.xlsx"}
    assert "`cohort.sheets: ['Patients', 'Controls']`" in folder.problem(cohort=cohort)
    cohort["sheets"] = ["Patients", "Controls"]
    assert folder.plan(cohort=cohort)["people"]["labels"] == [1, 0] * 3
    assert "Did you mean 'Controls'" in folder.problem(cohort=cohort | {"sheets": "Contrls"})
    cohort["sheets"].append("Backup")
    assert "lines 2 of 'Patients', 2 of 'Backup'" in folder.problem(cohort=cohort)


def test_measures_are_joined_over_sheets(folder):
    rows = [[subject, 10.5 + n] for n, subject in enumerate(folder.ids)]
    sheets = {"North": [["id", "size"], *rows[:2]], "South": [["id", "size"], *rows[2:]]}
    workbook(folder, "m.xlsx", **sheets, Other=[["id", "area"], *rows], Blank=[["id", "size"]])
    plan = folder.plan(path="m.xlsx", features={"a": ["size", "area"]})
    assert plan["measures"]["values"] == [[10.5 + n] * 2 for n in range(6)]


@pytest.mark.parametrize(("cell", "refused"), [(221, False), (13.2, True), (1.3e7, True)])
def test_a_failed_region_is_no_other_unit(folder, cell, refused):
    folder.enrol(IDS)
    values = np.random.default_rng(0).normal(13200, 1000, (20, 48)).round()
    values[0, 0] = cell
    folder.table("measures.tsv", id=IDS, **{f"roi{n}": column for n, column in enumerate(values)})
    if refused:
        assert "Use one unit" in folder.problem(features={"a": "*"})
    else:
        assert folder.plan(features={"a": "*"})["measures"]["values"][0][0] == cell
