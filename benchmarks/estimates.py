"""The time that `psyfold check` expects, beside the CPU time that the study then takes."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml

from benchmarks.studies import PSYFOLD, run_study, simulate
from benchmarks.timing import cpu_process
from psyfold.study.loading import load_study
from psyfold.workflow.costs import study_seconds
from psyfold.workflow.plan import plan_study

PAPERS_SEARCH = {"methods": ["mlmt-ts"], "tuning": "nested", "grid": {"levels": [1, 3, 5]}}
# The simulator's options, the analyses that stay with their further keys, and `validation`.
STUDIES = {
    "46, fMRIPrep and FreeSurfer": ("", {"rest": {}, "atrophy": {}}, {}),
    "46, FreeSurfer": ("--format timeseries", {"atrophy": {}}, {}),
    "46, maps, 100 permutations": ("--format maps", {"rest": {}}, {"permutations": 100}),
    "46, FreeSurfer, 300 permutations": ("--format maps", {"atrophy": {}}, {"permutations": 300}),
    "46, maps, nested MLMT-TS": ("--format maps", {"rest": PAPERS_SEARCH}, {"inner": "loo"}),
    "12, raw": ("--format raw --subjects 12", {"rest": {}}, {}),
    "150, connectivity": (
        "--format timeseries --subjects 150",
        {"rest": {"measure": "connectivity"}},
        {},
    ),
    "300, maps and FreeSurfer, 20 permutations": (
        "--format maps --subjects 300",
        {"rest": {}, "atrophy": {}},
        {"permutations": 20},
    ),
    "1,000, coarse fMRIPrep and FreeSurfer": (
        "--subjects 1000 --voxel-size 12 --volumes 60",
        {"rest": {}, "atrophy": {}},
        {},
    ),
}


def run() -> Iterator[dict[str, str | float]]:
    for name, (options, analyses, validation) in STUDIES.items():
        with TemporaryDirectory() as scratch:
            config = simulate(Path(scratch), *options.split(), "--seed", "95")
            settings = yaml.safe_load(config.read_text()) | {"validation": validation}
            settings["analyses"] = {
                key: settings["analyses"][key] | further for key, further in analyses.items()
            }
            config.write_text(yaml.safe_dump(settings, sort_keys=False))
            expected = study_seconds(plan_study(load_study(config)).values())
            run_study(config, "--until", "compile")
            taken = cpu_process([PSYFOLD, "run", config, "--cores", "2"])[0]
            yield {"study": name, "CPU s": taken, "expected": expected, "ratio": expected / taken}
