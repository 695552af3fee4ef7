"""The benchmarks take hours, so only this shows that they still fit the code."""

import sys
from importlib import import_module
from pathlib import Path
from unittest.mock import Mock

import pytest

ROOT = Path(__file__).parents[1]


@pytest.fixture(autouse=True)
def without_peers(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    for peer in ("celer", "cvxpy", "skglm"):
        monkeypatch.setitem(sys.modules, peer, Mock())


def test_every_benchmark_loads(monkeypatch):
    monkeypatch.setattr("os.environ", {})  # the runner limits threads
    for name in import_module("benchmarks.__main__").NAMES:
        assert callable(import_module(f"benchmarks.{name}").run)


@pytest.mark.parametrize("true", [False, True])
def test_every_claim_can_be_judged(true):
    claims = import_module("benchmarks.claims")
    for kind, *_ in claims.KINDS:
        made = kind("sites", claims.FIRST_SEED, true)
        assert made
        assert all(0 <= share <= 1 for share in made.values())


def test_a_new_site_is_placed_better_by_its_own_controls():
    specificity = import_module("benchmarks.claims").new_site(0)
    assert specificity["--anchor"] > specificity["--harmonise, unlabelled"]
