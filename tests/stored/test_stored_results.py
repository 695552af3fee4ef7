"""Results folders of each released format, of simulated subjects, must open whole."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import psyfold
from psyfold.errors import InputError
from psyfold.files import read_json, write_json
from psyfold.statistics.result import FORMAT_VERSION

STORED = Path(__file__).parent / "results-format-1"


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_every_table_opens_with_the_numbers_in_its_file(version):
    root = STORED.with_name(f"results-format-{version}")
    opened = psyfold.load(root)
    results = {root / name: result for name, result in opened.items()}
    results |= {root / name / "external": r.external for name, r in opened.items() if r.external}
    assert {*results} == {path.parent for path in root.rglob("summary.json")}
    for folder, result in results.items():
        summary = read_json(folder / "summary.json")
        assert result.verdict == summary["verdict"]
        for name in summary["text_columns"]:
            stored = pd.read_csv(folder / f"{name}.tsv", sep="\t")
            if name == "exclusions":  # which is read from the summary, without the simulated mark
                del stored["data"]
            pd.testing.assert_frame_equal(result.table(name), stored, check_dtype=False)
        assert result.features.shape == (result.predictions.participant_id.nunique(), 2)


def test_the_summary_keeps_its_numbers_under_todays_keys():
    stored, result = read_json(STORED / "anatomy/summary.json"), psyfold.load(STORED)["anatomy"]
    assert (result.finding, result.verdict) == (stored["finding"], stored["verdict"])
    then, now = stored["methods"]["ridge"], result.summary["methods"]["ridge"]
    assert (now["adjusted"], now["permuted"]) == (then["comparable_auc"], then["permuted_aucs"])
    assert result.summary["group_scores"] == stored["whom"]

    X = result.features.reset_index(drop=True)
    fresh = psyfold.evaluate(X, X.index % 2, confounds=X.index % 7, methods="ridge").summary
    assert set(result.summary) - {"text_columns"} == set(fresh) - {
        "characteristics",
        "probabilities",
        "p",
    }
    assert set(now) == set(fresh["methods"]["ridge"])


def test_a_newer_format_is_refused(tmp_path):
    summary = Path(shutil.copytree(STORED, tmp_path / "results"), "anatomy/summary.json")
    write_json(summary, read_json(summary) | {"format_version": FORMAT_VERSION + 1})
    with pytest.raises(InputError, match="upgrade psyfold"):
        psyfold.load(tmp_path / "results")
