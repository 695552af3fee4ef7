"""`python -m benchmarks [NAME ...]` prints a Markdown table for each benchmark."""

import os
import sys
from importlib import import_module

# Equal threads for psyfold and every peer; this must come before NumPy is imported.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS"):
    os.environ[variable] = "1"

NAMES = (
    "falff",
    "mlmt",
    "lasso",
    "nested",
    "studies",
    "permutations",
    "scale",
    "features",
    "estimates",
    "accuracy",
    "curves",
    "knowledge",
    "fusion",
    "ingredients",
    "connectivity",
    "calibration",
    "probabilities",
    "claims",
    "regions",
    "outcome",
    "raw",
    "heads",
)


def cell(value: str | float) -> str:
    if isinstance(value, str):
        return value
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def main(names: list[str]) -> None:
    if unknown := set(names) - set(NAMES):
        sys.exit(f"No benchmark is called {', '.join(unknown)}. Choose from {', '.join(NAMES)}.")
    for name in names or NAMES:
        print(f"\n## {name}")
        header: list[str] = []
        for row in import_module(f"benchmarks.{name}").run():
            if list(row) != header:
                header = list(row)
                print(f"\n| {' | '.join(header)} |\n{'|---' * len(header)}|")
            print(f"| {' | '.join(map(cell, row.values()))} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
