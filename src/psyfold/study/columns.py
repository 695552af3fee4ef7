"""The cohort's columns for the subjects of one analysis."""

import math
from typing import Any, NamedTuple

import numpy as np

from psyfold.errors import InputError, some
from psyfold.reading.table import level_key, name_key
from psyfold.study.cohort import Cohort, Column, audit_if_mixed
from psyfold.study.cohort_table import CohortTable
from psyfold.study.design import note_losses
from psyfold.study.input_log import InputLog
from psyfold.study.mixed_units import refuse_mixed_units
from psyfold.study.quantities import is_head_size
from psyfold.study.rescans import refuse_rescans
from psyfold.study.values import ColumnKind, read_column, read_levels
from psyfold.study.visits import Visit, first_visit

UNKNOWN_SITE = "unknown"


class SelectedVisit(NamedTuple):
    """When a subject was measured."""

    visit: Visit  # whose row gives the subject's columns
    interval: float  # months between baseline and follow-up; NaN if unknown


def usual_occasion(visits: list[Visit]) -> SelectedVisit:
    first, *later = visits[visits.index(first_visit(visits)) :]
    return SelectedVisit(first, later[0].months - first.months if later else math.nan)


def gather_people(
    cohort_table: CohortTable,
    occasions: dict[str, SelectedVisit],
    covariates: list[str],
    needs_site: bool,
    log: InputLog,
) -> Cohort:
    """Leaves out those who lack a covariate, or a site where the analysis depends on it."""
    settings = cohort_table.settings

    def column(name: str | None, kind: ColumnKind = "any") -> dict[str, Any] | None:
        with log.catching():
            return cohort_column(cohort_table, occasions, name, kind, log) if name else None
        return None

    for role, names in {"covariate": covariates, "confound": settings.confounds}.items():
        for name in names:
            if name_key(name) == name_key(settings.predicted):
                log.refuse(f"'{name}' is the {settings.role}, so it cannot be a {role}. Remove it.")
    for name in (*settings.categories, *settings.quantities):
        column(name)  # which is refused if there is none
    gates = {name: values for name in covariates if (values := column(name))}
    audited = {name_key(name): name for name in (settings.motion, *settings.confounds) if name}
    confounds = {name: values for name in audited.values() if (values := column(name))}
    sites, families, sexes = (
        column(name, "category") for name in (settings.site, settings.family, settings.sex)
    )
    needed = gates | ({str(settings.site): sites} if sites and needs_site else {})
    for subject in occasions:
        if lacking := [name for name, values in needed.items() if values[subject] is None]:
            log.exclude(subject, f"no value for {', '.join(lacking)}")
    ids = _with_a_wanted_label(cohort_table, occasions, log)

    for name, values in confounds.items():
        gaps = [subject for subject in ids if values[subject] is None]
        if gaps and gaps == ids and not cohort_table.may_lack_data:
            log.refuse(f"{some(settings.table)}: the confound '{name}' has no values. Remove it.")
        elif gaps:
            log.note(f"Kept without a value for the confound '{name}'", *gaps)
    for subject in ids:
        if sites and sites[subject] is None:
            log.note(f"Without a site, so counted as site '{UNKNOWN_SITE}'", subject)
        if families and families[subject] is None:
            log.note("Without a family id, so taken to have no relatives here", subject)
    cohort = Cohort(
        ids=ids,
        labels=[cohort_table.label_in(occasions[subject].visit.label) for subject in ids],
        covariates={name: [values[s] for s in ids] for name, values in gates.items()},
        confounds={name: [values[s] for s in ids] for name, values in confounds.items()},
        sites=[sites[s] or UNKNOWN_SITE for s in ids] if sites else None,
        families=[families[s] or f"only {s}" for s in ids] if families else None,
        sexes=[sexes[s] for s in ids] if sexes else None,
        motion=audited.get(name_key(settings.motion or ""), ""),
        correlates=_correlates(cohort_table, {s: occasions[s] for s in ids}, log),
        outcome=settings.outcome or "",
    )
    # Across patients and controls, a model of severity may only be telling them apart.
    label, table = settings.replaced_label, cohort_table.table
    if label and name_key(label) not in audited and table and table.has(label):
        groups = column(label, "category") or {}
        audit_if_mixed(cohort, label, {s: group or "unknown" for s, group in groups.items()})
    if cohort_table.labelled and cohort_table.labels:
        refuse_rescans(cohort_table, cohort, log)
        note_losses(cohort_table, ids, log)
    return cohort


def _with_a_wanted_label(
    cohort_table: CohortTable, occasions: dict[str, SelectedVisit], log: InputLog
) -> list[str]:
    """List those who remain, going by their label at the visit that was measured."""
    settings, ids = cohort_table.settings, []
    trained = set(map(level_key, [*settings.positive, *settings.negative]))
    others = set(map(level_key, settings.others))
    for subject in sorted(occasions.keys() - log.exclusions):
        label = occasions[subject].visit.label
        labels = {cohort_table.label_in(visit.label) for visit in cohort_table.visits[subject]}
        if len(labels) > 1:
            log.note(
                f"The {settings.role} changes between visits, and was read at the one that was "
                "measured; `cohort.label_visit` names another",
                *([] if settings.outcome else [subject]),
            )
        if cohort_table.of_others:
            wanted = level_key(label) in others
        else:
            wanted = cohort_table.is_label(label) or not (
                cohort_table.labelled and cohort_table.labels
            )
        if wanted:
            ids.append(subject)
        elif level_key(label) not in trained:
            reason = cohort_table.target.lacking(label)
            log.exclude(subject, f"{reason} at the visit that was measured")
    return ids


def _correlates(
    cohort_table: CohortTable, occasions: dict[str, SelectedVisit], log: InputLog
) -> dict[str, Column]:
    """Always quantities, and nobody is left out for lacking one."""
    columns = {}
    for name in cohort_table.settings.correlates:
        with log.catching():
            values = cohort_column(cohort_table, occasions, name, "quantity", log)
            columns[name] = list((values or {}).values())
            if any(isinstance(value, str) for value in columns[name]):
                raise InputError(
                    f"'{name}' holds categories, so it cannot be a correlate. Remove it."
                )
    return columns


def motion_of(
    cohort_table: CohortTable, occasions: dict[str, SelectedVisit], log: InputLog
) -> dict[str, float]:
    """The mean framewise displacement in `cohort.motion`, for those who have one."""
    name, values = str(cohort_table.settings.motion), None
    with log.catching():
        values = cohort_column(cohort_table, occasions, name, "any", log)
    known = {subject: value for subject, value in (values or {}).items() if value is not None}
    if odd := [subject for subject, value in known.items() if isinstance(value, str) or value < 0]:
        log.refuse(
            f"{some(cohort_table.settings.table)}: '{name}' is '{known[odd[0]]}' for {odd[0]}. "
            "`cohort.motion` needs mean framewise displacement in mm; leave unknown ones empty."
        )
    return {} if odd else known


def cohort_column(
    cohort_table: CohortTable,
    occasions: dict[str, SelectedVisit],
    name: str,
    kind: ColumnKind,
    log: InputLog,
) -> dict[str, Any] | None:
    table, settings = cohort_table.table, cohort_table.settings
    if table is None:
        return None
    if name == "interval" and (settings.time or not table.has(name)):
        if not (settings.time and settings.visit):
            raise InputError("`interval` needs `cohort.visit` and `cohort.time`. Set both.")
        months = {subject: occasion.interval for subject, occasion in occasions.items()}
        if months and all(
            math.isnan(visit.months) for s in months for visit in cohort_table.visits[s]
        ):
            raise InputError(f"`interval` needs the times in '{settings.time.column}'.")
        return {subject: None if math.isnan(m) else round(m, 8) for subject, m in months.items()}
    key = name_key(name)
    site, family, sex = (name_key(c or "") for c in (settings.site, settings.family, settings.sex))
    if key in (site, family):
        cells: list[Any] = read_levels(table, name)
    else:
        cells = read_column(cohort_table, name, log, kind)
    values = {subject: cells[occasion.visit.row] for subject, occasion in occasions.items()}
    if is_head_size(name):  # tools give it in litres, ml or mm³
        sizes = {subject: size for subject, size in values.items() if isinstance(size, float)}
        column = np.array([*sizes.values()])[:, None]
        refuse_mixed_units([*sizes], [name], column, str(table.path), log)
    histories = cohort_table.visits
    gaps = [subject for subject, value in values.items() if value is None]
    lasting = key in (site, family, sex)
    entered_once = gaps and all(
        len({cells[visit.row] for visit in visits} - {None}) < 2 for visits in histories.values()
    )
    for subject in gaps if lasting or entered_once or len(gaps) == len(values) else ():
        visit = _nearest_with_a_value(histories[subject], occasions[subject].visit, cells)
        values[subject] = cells[visit.row]
        if values[subject] is not None and not lasting:
            log.note(f"'{name}' is empty at the measured visit, so it was taken from", visit.name)
    return values


def _nearest_with_a_value(visits: list[Visit], measured: Visit, cells: list[Any]) -> Visit:
    """Find the last earlier visit that has a value, or else the next one."""
    position = [visit.row for visit in visits].index(measured.row)
    nearest = [*visits[:position][::-1], *visits[position:]]
    return next((visit for visit in nearest if cells[visit.row] is not None), measured)
