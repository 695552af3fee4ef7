"""`psyfold.evaluate`: the workflow's validation, in memory."""

from collections.abc import Sequence
from dataclasses import asdict
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from pydantic import ValidationError

from psyfold.errors import InputError, did_you_mean, some
from psyfold.evaluation.dataset import join, measured
from psyfold.evaluation.folds import Design, Fits, fit_folds
from psyfold.evaluation.preparation import Scaler
from psyfold.evaluation.procedure import Procedure
from psyfold.evaluation.saved import Origin, SavedModel
from psyfold.features import Block, Features
from psyfold.knowledge.gather import Request, informed
from psyfold.methods.registry import METHODS
from psyfold.sources.duplicates import find_copies
from psyfold.statistics.assess import Context, MethodRun, assess
from psyfold.statistics.result import Result
from psyfold.study import design
from psyfold.study.cohort import Cohort, Column, Names
from psyfold.study.input_log import InputLog
from psyfold.study.renaming import CONTROL_NAMES, name_groups
from psyfold.study.schema import Validation
from psyfold.study.target import OUTCOME

_ORIGIN = Origin(analysis="", simulated=False, source="", recipe=None, scope={})


def evaluate(
    X: Any,
    y: Any,
    confounds: Any = None,
    site: Any = None,
    methods: str | Sequence[str] | None = None,
    outer: str | int = "auto",
    seed: int = 0,
    *,
    covariates: Any = None,
    family: Any = None,
    n_bands: int = 1,
    reference: Any = "auto",
    expected: Any = None,
    continuous: bool = False,
    prevalence: float | None = None,
    positive: Any = None,
) -> Result:
    """Cross-validate methods, and audit the first of them for confounding.

    Rows are matched by position, or by index where both `X` and the other argument have one.
    Nothing is written to disk.

    Parameters
    ----------
    X : array or DataFrame of shape (subjects, features)
        NaN is a missing value.
    y : array or Series of shape (subjects,)
        Two values; or any numbers, if `continuous`.
    confounds : array or DataFrame, optional
        Numbers or text that the audit covers. They may have missing values.
    site : array or Series, optional
        Patients are ranked only against controls from their own site.
    methods : str or list of str, default "adaptive"
        As in the study file. The verdict is about the first.
    outer : {"auto", "loo", "site"} or int, default "auto"
        The folds. "auto" is leave-one-out up to 200 subjects, and then 10 folds.
    seed : int, default 0
        Of the folds and the shuffles.
    covariates : array or DataFrame, optional
        Numbers or text that the methods may use. They are audited too.
    family : array or Series, optional
        Relatives are never on both sides of a split.
    n_bands : int, default 1
        The columns of `X` are this many blocks of one width, side by side.
    reference, expected : optional
        Outside knowledge for "adaptive", as in `AdaptiveClassifier`.
    continuous : bool, default False
        Whether `y` is an outcome to predict in its own units, by "adaptive" or "ridge".
    prevalence : float, optional
        The share of patients at which probabilities, PPV and NPV hold. By default, that in `y`.
    positive : optional
        The patients' value in `y`. By default the greater, unless that names controls.

    Returns
    -------
    Result
        The verdict, and the tables that a study would write.

    Raises
    ------
    InputError
        A ValueError that names each mistake in the arguments.
    """
    if continuous and not (prevalence is None and positive is None):
        raise InputError("prevalence and positive are for groups, and not for continuous=True.")
    if prevalence is not None and not (isinstance(prevalence, Real) and 0 < float(prevalence) < 1):
        raise InputError("prevalence must be a fraction between 0 and 1, such as 0.1.")
    rows = X.index if isinstance(X, pd.DataFrame) else None
    table = _features(X, n_bands)
    given = {"y": y, "confounds": confounds, "covariates": covariates}
    given |= {"site": site, "family": family}
    tables = {name: _columns(name, x, rows, len(table.ids)) for name, x in given.items()}
    values = _only_column("y", tables["y"])
    cohort = Cohort(
        ids=table.ids.tolist(),
        labels=_outcomes(values) if continuous else _labels(values, positive),
        covariates=tables["covariates"],
        confounds=tables["confounds"],
        sites=_groups("site", tables["site"]),
        families=_groups("family", tables["family"]),
        sexes=None,
        outcome=str(getattr(y, "name", None) or "y") if continuous else "",
    )
    procedures = _procedures(methods)
    validation, notes = _checked(table, cohort, procedures, outer, seed)

    people, folds = measured(cohort, table), Design(validation.outer, 1, seed)
    if any(METHODS[procedure.method].uses_knowledge for procedure in procedures):
        table = informed(table, {"": Request(reference, expected)}, join(table, people))
    elif expected is not None or not isinstance(reference, str | None):
        raise InputError("reference and expected have no effect without the method 'adaptive'.")
    subjects = join(table, people)
    runs = {
        procedure.method: MethodRun(
            Fits.of(
                fit_folds(subjects, procedure, folds, calibrate=True), subjects, procedure.method
            ),
            SavedModel.fit(table, people, asdict(procedure), seed, _ORIGIN),
        )
        for procedure in procedures
    }
    return assess(
        table,
        cohort,
        runs,
        folds,
        Context(
            notes=notes,
            names=_names(y, cohort["outcome"], positive not in (None, max(values))),
            prevalence=prevalence,
        ),
    )


def _outcomes(values: list[Any]) -> list[float]:
    if isinstance(values[0], str):
        raise InputError("With continuous=True, y must hold only numbers.")
    return values


def _labels(values: list[Any], positive: Any) -> list[int]:
    """Code the patients as 1. As in scikit-learn they have the greater value, unless named."""
    if len(levels := sorted(set(values))) != 2:
        hint = " To predict a number, set continuous=True." if len(levels) > 2 else ""
        raise InputError(f"y must hold two values, but holds {len(levels)}.{hint}")
    if positive is None and not CONTROL_NAMES.fullmatch(str(levels[1])):
        positive = levels[1]
    if positive not in levels:
        choices = " or ".join(f"positive={level!r}".removesuffix(".0") for level in levels)
        raise InputError(f"Say which value of y the patients have: {choices}.")
    return [int(value == positive) for value in values]


def _names(y: Any, outcome: str, lesser_is_positive: bool) -> Names:
    if outcome:
        return Names(columns={}, values={}, contrast={"outcome": outcome})
    levels = np.unique(y)[:: -1 if lesser_is_positive else 1]
    negative, positive = ([f"{v:g}" if isinstance(v, float) else str(v)] for v in levels)
    contrast = name_groups(str(getattr(y, "name", None) or "y"), positive, negative)
    return Names(columns={}, values={}, contrast=contrast)


def _features(X: Any, n_bands: int) -> Features:
    if np.ndim(X) != 2 or not np.size(X):
        raise InputError("X must be a table with a row for each subject and a column or more.")
    frame = pd.DataFrame(X)
    try:
        values = frame.astype(float).to_numpy()
    except (TypeError, ValueError) as error:
        raise InputError(f"X must hold only numbers: {error}.") from None
    if np.isinf(values).any():
        raise InputError("X holds an infinite value. Write a missing one as NaN.")
    if n_bands < 1 or values.shape[1] % n_bands:
        raise InputError(f"X's {values.shape[1]} columns are not {n_bands} bands of one width.")
    if not frame.index.is_unique:
        raise InputError("X's index names a subject twice. Give each subject one row.")
    names = np.split(np.array(list(map(str, frame.columns))), n_bands)
    blocks = [
        Block(f"band {k}" if n_bands > 1 else "X", band.tolist()) for k, band in enumerate(names, 1)
    ]
    return Features(np.array(list(map(str, frame.index))), values, blocks)


def _columns(name: str, given: Any, rows: "pd.Index | None", subjects: int) -> dict[str, Column]:
    """Read numbers or text, with None where missing, in the order of X's rows."""
    if given is None:
        return {}
    frame = pd.DataFrame(given).infer_objects()
    if len(frame) != subjects:
        raise InputError(f"X has {subjects} rows, but {name} has {len(frame)}.")
    if rows is not None and isinstance(given, pd.Series | pd.DataFrame):
        if set(frame.index) == set(rows):
            frame = frame.loc[rows]
        elif not (_is_numbered(rows) or _is_numbered(frame.index)):
            raise InputError(f"The index of {name} does not name the same subjects as that of X.")
    columns: dict[str, Any] = {}
    for key, column in frame.items():
        kind = float if pd.api.types.is_numeric_dtype(column) else str
        if kind is float and np.isinf(column.dropna().astype(float)).any():
            raise InputError(f"{name} holds an infinite value. Write a missing one as NaN.")
        title = key if isinstance(key, str) else f"column {key} of {name}"
        columns[title] = [None if pd.isna(value) else kind(value) for value in column]
    if name != "confounds" and any(None in column for column in columns.values()):
        raise InputError(f"{name} has a missing value. Fill it in, or leave that subject out.")
    return columns


def _is_numbered(index: "pd.Index") -> bool:
    return index.equals(pd.RangeIndex(len(index)))


def _only_column(name: str, columns: dict[str, Column]) -> list[Any]:
    if len(columns) != 1:
        raise InputError(f"{name} must be one column.")
    return next(iter(columns.values()))


def _groups(name: str, columns: dict[str, Column]) -> list[str] | None:
    if not columns:
        return None
    return [v if isinstance(v, str) else f"{v:.16g}" for v in _only_column(name, columns)]


def _procedures(methods: str | Sequence[str] | None) -> list[Procedure]:
    names = [methods] if isinstance(methods, str) else methods or ["adaptive"]
    known = [name for name in METHODS if name != "confounds"]
    for name in names:
        if name not in known:
            raise InputError(f"No method is called '{name}'.{did_you_mean(name, known)}")
    return [Procedure(name) for name in names]


def _checked(
    table: Features, cohort: Cohort, procedures: list[Procedure], outer: Any, seed: int
) -> tuple[Validation, list[str]]:
    """Run the workflow's checks, and return the folds that will run, and notes on the input."""
    try:
        validation = Validation.model_validate({"outer": outer, "seed": seed})
    except ValidationError:
        raise InputError(
            "outer must be 'auto', 'loo', 'site' or a number of folds from 2, and seed a whole "
            "number from 0."
        ) from None
    if outer == "site" and not cohort["sites"]:
        raise InputError("outer='site' needs `site`.")
    log = InputLog()
    nested = any(METHODS[p.method].is_nested(p.options) for p in procedures)
    design.check_sizes(cohort, validation, nested, log)
    # Only a column of one or two values can be constant, or the label under another name.
    values = table.values
    few = ((values == values.min(axis=0)) | (values == values.max(axis=0))).all(axis=0)
    if cohort.get("outcome"):  # or, for an outcome, one that follows it closely
        y = OUTCOME.coded(cohort["labels"])
        few |= np.abs(y @ Scaler.fit_apply(values)[1]) > 0.8 * len(y)
    names = np.array([name for _, name in table.keys])
    columns = dict(zip(names[few].tolist(), values.T[few].tolist(), strict=True))
    design.check_columns(cohort, columns, log)
    ids, units = cohort["ids"], cohort["families"] or cohort["ids"]
    if copies := [f"{ids[a]} and {ids[b]}" for a, b in find_copies(values) if units[a] != units[b]]:
        log.refuse(
            f"These rows of X hold the same data, apart from any rounding or rescaling: "
            f"{some(copies)}. Keep one of each, or give them the same `family`."
        )
    if log.problems:
        raise InputError(*log.problems)
    return design.with_folds_chosen(validation, cohort), log.notes
