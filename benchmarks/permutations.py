"""What permutations add to a study of 46, beside an earlier release if one is named."""

import os
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from benchmarks.studies import PSYFOLD, simulate
from benchmarks.timing import process

EARLIER = os.environ.get("PSYFOLD_EARLIER")  # the path of that release's `psyfold` command
CASES = (("rest", 23, 999), ("atrophy", 23, 999), ("rest", 15, 100))  # patients, permutations


def added_seconds(program: str, config: Path, analysis: str, count: int) -> float:
    with TemporaryDirectory() as results:
        command = [program, "run", config, f"{analysis}/metrics.tsv", "--cores", "2", "--config"]
        process([*command, f"results={results}"])
        return process([*command, f"results={results}", f"validation={{permutations: {count}}}"])[0]


def keep_patients(table: Path, count: int) -> None:
    """Relabel any further patients as controls."""
    people = pd.read_csv(table, sep="\t")
    further = people.participant_id[people.diagnosis == "SCHZ"].unique()[count:]
    people.loc[people.participant_id.isin(further), "diagnosis"] = "CONTROL"
    people.to_csv(table, sep="\t", index=False)


def run() -> Iterator[dict[str, str | float]]:
    with TemporaryDirectory() as scratch:
        config = simulate(Path(scratch), "--format", "maps", "--seed", "73")
        for analysis, patients, count in CASES:
            keep_patients(config.with_name("participants.tsv"), patients)
            ours = added_seconds(PSYFOLD, config, analysis, count)
            row = {"analysis": analysis, "patients": patients, "count": count, "wall s": ours}
            if EARLIER:
                earlier = added_seconds(EARLIER, config, analysis, count)
                row |= {"earlier": earlier, "ratio": earlier / ours}
            yield row
