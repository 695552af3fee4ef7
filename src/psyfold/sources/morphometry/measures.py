"""Each subject's measures, at the visits that the analysis's time point needs."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from psyfold.arrays import Floats
from psyfold.errors import InputError, some
from psyfold.sources.duplicates import refuse_duplicate_rows
from psyfold.sources.morphometry.exports import read_exports
from psyfold.sources.morphometry.globs import Choice, choose_columns
from psyfold.sources.morphometry.records import Records, read_freesurfer
from psyfold.sources.morphometry.spellings import HOLE_COUNTS, is_exported_size, measure_key
from psyfold.sources.morphometry.suspects import is_imaging
from psyfold.sources.morphometry.timepoints import needs_difference, reduce_visits
from psyfold.sources.regressors import cohort_regressors
from psyfold.study.cohort_table import CohortTable
from psyfold.study.columns import SelectedVisit, usual_occasion
from psyfold.study.input_log import InputLog
from psyfold.study.mixed_units import refuse_mixed_units
from psyfold.study.quantities import CLEAR, TIGHT, clearance, far_codes
from psyfold.study.schema import Morphometry
from psyfold.study.visits import Visit, in_order

_LATER = "The second visit lacks measures, so a later one was used"
History = list[tuple[Visit, int]]  # a subject's visits in order, each with its row of `Records`


@dataclass
class Measures:
    """All but the first three hold a value for each subject in `occasions`."""

    columns: list[tuple[str, str]] = field(default_factory=list)  # entry and measure
    differences: list[str] = field(default_factory=list)  # whose change is not relative
    regressors: dict[str, dict[str, float]] = field(default_factory=dict)  # by name and subject
    occasions: dict[str, SelectedVisit] = field(default_factory=dict)
    values: dict[str, Floats] = field(default_factory=dict)  # visits by columns
    years: dict[str, Floats] = field(default_factory=dict)  # of those visits, since the first
    versions: dict[str, str] = field(default_factory=dict)
    holes: dict[str, float] = field(default_factory=dict)  # where known


def find_measures(analysis: Morphometry, cohort_table: CohortTable, log: InputLog) -> Measures:
    records, chosen = Records(), {}
    with log.catching():
        records = _read(analysis, cohort_table, log)
        chosen = choose_columns(analysis, records, cohort_table, log)
    if log.problems or not records.rows:  # the other checks go on as if all had been measured
        everyone = {s: usual_occasion(visits) for s, visits in cohort_table.visits.items()}
        for subject in () if log.problems else everyone:
            log.exclude(subject, _absent(analysis))
        return Measures(occasions=everyone)

    # Doubtful columns get here only for new subjects, whose model may use them.
    for name in dict.fromkeys(n for c in chosen.values() for n in (*c.taken, *c.doubtful)):
        _blank_codes(name, records.column(name), analysis.zeros, log)
    columns = [(entry, name) for entry, choice in chosen.items() for name in choice.taken]
    if cohort_table.labelled:
        columns = _filled_columns(chosen, records, log)
    measures = Measures(columns + ([] if cohort_table.labelled else _spare(chosen, records)))
    columns = columns or measures.columns
    names, holes = [name for _, name in columns], _holes(records)
    everything = np.reshape(
        [records.column(n) for _, n in measures.columns], (len(measures.columns), len(holes))
    ).T
    table = everything[:, : len(columns)]
    least = analysis.min_coverage if cohort_table.labelled else 0  # else by a model's columns
    first_rows, unused = {}, {}
    for subject, history in _histories(analysis, records, table, cohort_table, log):
        if not (used := _visits_used(subject, history, table, analysis, log)):
            continue
        rows = [row for _, row in used]
        years = np.array([visit.months - used[0][0].months for visit, _ in used]) / 12
        gaps = np.isnan(reduce_visits(analysis.timepoint, table[rows], years, np.array(True)))
        if gaps.all() or np.mean(~gaps) < least:
            log.exclude(subject, f"no value for {some(dict.fromkeys(np.array(names)[gaps]))}")
            log.note(f"With less than `min_coverage` ({least:g}) of the measures", subject)
            continue
        last = used[-1] if analysis.timepoint != "baseline" else [*history[1:], None][0]
        start = used[0] if analysis.timepoint == "slope" else history[0]
        interval = last[0].months - start[0].months if last else math.nan
        measures.occasions[subject] = SelectedVisit(used[0][0], interval)
        measures.values[subject], measures.years[subject] = everything[rows], years
        measures.versions[subject] = " then ".join(sorted({records.versions[r] for r in rows}))
        if np.isfinite(holes[rows]).all():
            measures.holes[subject] = float(holes[rows].mean())
        first_rows[subject], unused[subject] = rows[0], len(history) - len(used)
    if cohort_table.labelled and (count := sum(unused.values())):
        total = count + sum(map(len, measures.values.values()))
        fix = "They have no time" if analysis.timepoint == "slope" else "`slope` uses every visit"
        log.note(
            f"`timepoint: {analysis.timepoint}` leaves {count} of {total} visits unused. {fix}"
        )
    if measures.values:
        _check_values(measures, len(columns), analysis, log)
    measures.regressors = _regressors(analysis, records, first_rows, measures, cohort_table, log)
    return measures


def _read(analysis: Morphometry, cohort_table: CohortTable, log: InputLog) -> Records:
    given = {pattern for entry in analysis.features.values() for pattern in entry}
    patterns = tuple(sorted(p for p in {*given, *analysis.regressors} if not p.startswith("!")))
    if analysis.timepoint == "slope" and not cohort_table.settings.time:
        log.refuse("`timepoint: slope` needs `cohort.visit` and `cohort.time`. Set both.")
    if analysis.format == "freesurfer":
        asked = (*analysis.covariates, *cohort_table.settings.confounds)
        first_only = analysis.timepoint == "baseline" and "interval" not in asked
        records = read_freesurfer(analysis.path, patterns, first_only, cohort_table, log)
    else:
        records = read_exports(analysis.path, patterns, cohort_table, log)
    if cohort_table.visits and not (records.rows or cohort_table.may_lack_data or log.problems):
        raise InputError(
            f"No id in the cohort table ({some(cohort_table.visits)}) is found in "
            f"{some(analysis.path)}. Check `cohort.id`, or name each visit's folder in a column "
            "given as `cohort.folder`."
        )
    return records


def _absent(analysis: Morphometry) -> str:
    return "no FreeSurfer stats" if analysis.format == "freesurfer" else "no row of measures"


def _blank_codes(name: str, column: Floats, zeros: str, log: InputLog) -> None:
    """Make NaN of the values that stand for a missing one."""
    codes = far_codes(column)
    if 0 in column and not (column % 1 > 0).any():  # among counts, 9 and 99 are counts too
        codes = {code for code in codes if not 0 < code < 999}
    for code in codes:
        column[column == code] = np.nan
        log.note(f"{code:g} was taken for a missing value in", name)
    if 0 not in column or zeros == "measured":
        return
    distance = clearance(column)
    if zeros == "missing" or (distance > CLEAR and is_exported_size(name)):
        column[column == 0] = np.nan
        log.note("0 was taken for a missing value (`zeros: measured` keeps it) in", name)
    elif distance > TIGHT and len(set(column[column > 0])) >= 5:
        log.refuse(
            f"'{name}' has zeros far from its other values. If they are true, set `zeros: "
            "measured`. If not, empty those cells or, if no column has a true 0, set `zeros: "
            "missing`.",
            f"'{name}'",
        )


def _filled_columns(
    chosen: dict[str, Choice], records: Records, log: InputLog
) -> list[tuple[str, str]]:
    """Drop what a wildcard took but most visits lack, and name what it keeps."""
    known = {n: np.isfinite(records.column(n)) for choice in chosen.values() for n in choice.taken}
    half, columns = np.any([*known.values()], axis=0).sum() / 2, []
    for entry, choice in chosen.items():
        kept = [n for n in choice.taken if n in choice.named or known[n].sum() >= half]
        kept = kept or choice.taken
        for name in set(choice.taken) - set(kept):
            log.note("Missing for most subjects, so not used", name)
        if not choice.named.issuperset(kept):
            log.note(f"The features '{entry}' are {some(sorted(kept, key=is_imaging), 8)}")
        columns += [(entry, name) for name in kept]
    return columns


def _spare(chosen: dict[str, Choice], records: Records) -> list[tuple[str, str]]:
    """List what else a saved model may ask of new subjects, as its study had other columns."""
    return [
        (entry, name)
        for entry, choice in chosen.items()
        for name in (*choice.doubtful, *choice.passed_over)
        if name not in records.faults
        and choice.passed_over.get(name) not in ("is the label", "is the outcome")
    ]


def _holes(records: Records) -> Floats:
    by_key = {measure_key(name): column for name, column in records.columns.items()}
    unknown = np.full(len(records.versions), np.nan)
    both, left, right = (by_key.get(measure_key(name), unknown) for name in HOLE_COUNTS)
    return np.where(np.isnan(both), left + right, both)


def _histories(
    analysis: Morphometry, records: Records, table: Floats, cohort_table: CohortTable, log: InputLog
) -> Iterator[tuple[str, History]]:
    """Yield each subject's measured visits. One at which nobody was scanned is no baseline."""
    measured = {*np.flatnonzero(np.isfinite(table).any(axis=1)).tolist(), *records.unread}
    scanned = {name for rows in records.rows.values() for name in rows if rows[name] in measured}
    for subject, visits in cohort_table.visits.items():
        rows = records.rows.get(subject, {})
        if rows and visits[0].name == "":  # the files name visits that the cohort table doesn't
            with log.catching(subject):
                visits = in_order(subject, [visits[0]._replace(name=name) for name in rows])
        history = [(v, rows[v.name]) for v in visits if rows.get(v.name) in measured]
        due = [visit.name for visit in visits if visit.name in scanned]
        if not history:
            has_row = any(records.versions[r] or analysis.format == "table" for r in rows.values())
            names = dict.fromkeys(name for entry in analysis.features.values() for name in entry)
            log.exclude(subject, f"no value for {some(names)}" if has_row else _absent(analysis))
        elif history[0][0].name != due[0] and analysis.timepoint != "slope":
            log.exclude(subject, f"{_absent(analysis)} for the first visit")
        else:
            skips = history[1:] and history[1][0].name != due[1]
            if skips and analysis.timepoint in ("followup", "change"):
                log.note(_LATER, subject)
            yield subject, history


def _visits_used(
    subject: str, history: History, table: Floats, analysis: Morphometry, log: InputLog
) -> History:
    """Choose the visits that the time point needs, or leave the subject out."""
    if analysis.timepoint == "baseline":
        return history[:1]
    if analysis.timepoint == "slope":
        timed = [(visit, row) for visit, row in history if not math.isnan(visit.months)]
        if len({visit.months for visit, _ in timed}) > 1:
            return timed
        log.exclude(subject, "no second visit with measures and a time of its own")
        return []
    covered = [v for v in history[1:] if np.isfinite(table[v[1]]).mean() >= analysis.min_coverage]
    if not (later := covered or history[1:]):
        log.exclude(subject, "no second visit with measures")
        return []
    if later[0] != history[1]:
        log.note(_LATER, subject)
    return [history[0], later[0]] if analysis.timepoint == "change" else later[:1]


def _check_values(measures: Measures, width: int, analysis: Morphometry, log: InputLog) -> None:
    """Check the first `width` columns as measured, and settle how their change is taken."""
    entries, names = map(np.array, zip(*measures.columns[:width], strict=True))
    ids, place = list(measures.values), some(analysis.path)
    over_time = analysis.timepoint in ("change", "slope")
    for visit in (0, -1) if over_time else (0,):
        values = np.array([visits[visit, :width] for visits in measures.values.values()])
        refuse_mixed_units(ids, names.tolist(), values, place, log)
        # Also in one entry alone, since a row may be copied in only one table.
        parts = [values[:, entries == entry] for entry in set(entries) if (entries != entry).any()]
        with log.catching():
            refuse_duplicate_rows(ids, [values, *parts], place)
    if over_time:
        signed = needs_difference(np.vstack(list(measures.values.values()))[:, :width])
        measures.differences = list(dict.fromkeys(names[signed].tolist()))


def _regressors(
    analysis: Morphometry,
    records: Records,
    rows: dict[str, int],
    measures: Measures,
    cohort_table: CohortTable,
    log: InputLog,
) -> dict[str, dict[str, float]]:
    """Read what `adjust` names: a measure if there is one, else a column of the cohort."""
    spelling = {measure_key(name): name for name in records.headings}
    spelling.pop(measure_key(cohort_table.settings.predicted), None)
    columns = [name for name in analysis.regressors if measure_key(name) not in spelling]
    regressors = cohort_regressors(columns, cohort_table, measures.occasions, log, records.headings)
    for name in (name for name in analysis.regressors if name not in columns):
        measure = spelling[measure_key(name)]
        if measure in records.faults:
            log.refuse(str(records.faults[measure]))
            continue
        zeros = "auto" if is_exported_size(measure) else analysis.zeros  # no head has a size of 0
        _blank_codes(measure, records.column(measure), zeros, log)
        values = records.column(measure)[list(rows.values())]
        regressors[name] = dict(zip(rows, values.tolist(), strict=True))
        for subject in (subject for subject, v in regressors[name].items() if math.isnan(v)):
            log.exclude(subject, f"no value for {name}")
        refuse_mixed_units(list(rows), [name], values[:, None], some(analysis.path), log)
    return regressors
