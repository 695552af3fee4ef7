"""The cohort table: who is in the study, with which label and which visits."""

import math
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import combinations
from pathlib import Path
from typing import Any

from psyfold.errors import InputError, LimitError, did_you_mean, some
from psyfold.files import file_stem
from psyfold.reading.cells import without_garbage_collection
from psyfold.reading.numbers import is_missing
from psyfold.reading.redcap import event_column, is_redcap, merge_forms
from psyfold.reading.sheets import read_named_sheets, rival_sheets, stack
from psyfold.reading.table import Table, level_key, read_table, skim_column
from psyfold.study.ids import grouped, id_key
from psyfold.study.input_log import InputLog
from psyfold.study.quantities import read_quantities
from psyfold.study.schema import CohortSettings
from psyfold.study.target import OUTCOME, TWO_GROUPS, Target
from psyfold.study.visits import Visit, find_visit, in_order, read_months, visit_key

MAX_SUBJECTS = 100_000
_HEAD = 5_000  # lines, beyond which the ids are counted before the table is read
MAX_ID_LENGTH = 150  # as part of a file name
SEX_COLUMNS = ("sex", "gender", "M/F")
_NEEDED = {
    "label": "Name the column that holds the diagnosis, or a number's in `cohort.outcome`.",
    "positive": "Give the label of the group to detect, such as the patients.",
    "negative": "Give the label of the other group, such as the controls.",
}


@dataclass
class CohortTable:
    """The cohort as far as it could be read; `table` is None if its ids could not be."""

    settings: CohortSettings  # with the columns that were recognised by name filled in
    table: Table | None = None  # the rows of the subjects in `visits`
    ids: list[str] = field(default_factory=list)  # including those who are left out
    visits: dict[str, list[Visit]] = field(default_factory=dict)  # sorted by id
    labels: Callable[[str], Any] | None = None  # reads a cell; None if the column is unreadable
    exclusions: dict[str, str] = field(default_factory=dict)
    labelled: bool = True  # False for the new subjects of a saved model, and for the others
    of_others: bool = False
    may_lack_data: bool = False  # the others and the external subjects may, all of them

    @property
    def target(self) -> Target:
        return OUTCOME if self.settings.outcome else TWO_GROUPS

    def label_in(self, cell: str) -> Any:
        return self.labels(cell) if self.labels else self.target.unknown

    def is_label(self, cell: str) -> bool:
        """Whether a subject with this cell can be trained on."""
        return bool(self.target.known(self.label_in(cell)))

    def without(self, reasons: dict[str, str]) -> "CohortTable":
        """A copy in which these subjects are left out, so that their cells are never read."""
        if not (reasons and self.table):
            return self
        kept = {s: visits for s, visits in self.visits.items() if s not in reasons}
        rows = sorted(visit.row for visits in kept.values() for visit in visits)
        moved = {row: position for position, row in enumerate(rows)}
        return replace(
            self,
            table=self.table.subset(rows),
            visits={s: [v._replace(row=moved[v.row]) for v in kept[s]] for s in kept},
            exclusions=self.exclusions | reasons,
        )


@without_garbage_collection()
def read_cohort(
    settings: CohortSettings, labelled: bool, log: InputLog, apart: Collection[str] = ()
) -> CohortTable:
    """Read the table as if it had no rows of the subjects who are set `apart`."""
    cohort_table = CohortTable(settings, labelled=labelled)
    if labelled and not settings.outcome:
        for key, fix in _NEEDED.items():
            if not getattr(settings, key):
                log.refuse(f"`cohort.{key}` is not set. {fix}")
    with log.catching():
        table = stack([part for path in settings.table for part in _read(path, settings)])
        cohort_table.settings = settings = _with_known_columns(settings, table)
        _refuse_too_many(table.texts(settings.id) if table.has(settings.id) else [], table.path)
        _refuse_unlike_files(table, settings)
        for key in ("time", "label_visit") if labelled else ("time",):
            if getattr(settings, key) and not settings.visit:
                log.refuse(f"`cohort.{key}` has no effect without `cohort.visit`. Set both.")
        table = merge_forms(table, settings.id, settings.visit)
        if keys := set(map(id_key, apart)):
            cells = enumerate(table.texts(settings.id))
            table = table.subset([row for row, cell in cells if id_key(cell) not in keys])
        texts = _label_texts(table, settings, labelled, log)
        rows = _rows_by_subject(table, settings, log)
        cohort_table.ids = sorted([*rows, *apart])
        if texts is not None:
            cohort_table.labels = cohort_table.target.reader(settings, level_key)
            for subject in list(rows) if labelled else ():
                given = {texts[row] for row in rows[subject]} - {""}
                if not any(map(cohort_table.is_label, given)):
                    cohort_table.exclusions[subject] = cohort_table.target.lacking(
                        min(given, default="")
                    )
                    del rows[subject]
        _add_visits(cohort_table, table, rows, texts or [""] * len(table.lines), log)
        return _with_a_label_at_each_visit(cohort_table)
    return cohort_table


def _add_visits(
    cohort_table: CohortTable,
    table: Table,
    rows: dict[str, list[int]],
    labels: list[str],
    log: InputLog,
) -> None:
    settings, kept = cohort_table.settings, sorted(row for s in rows for row in rows[s])
    cohort_table.table = table = table.subset(kept)
    visits = dict(zip(kept, _visits(table, settings, [labels[r] for r in kept], log), strict=True))
    cohort_table.visits = {subject: [visits[row] for row in rows[subject]] for subject in rows}
    if settings.visit and not table.has(settings.visit):
        return
    in_export_order = is_redcap(table) and _in_one_order(cohort_table.visits.values())
    for subject, listed in cohort_table.visits.items():
        if len(listed) > 1:
            with log.catching(subject):
                _refuse_repeats(table, subject, listed, bool(settings.visit))
                cohort_table.visits[subject] = in_order(subject, listed, in_export_order)


def _in_one_order(histories: Iterable[list[Visit]]) -> bool:
    """Whether all list their visits alike, as in an export that nobody has sorted since."""
    pairs = {(a.name, b.name) for visits in histories for a, b in combinations(visits, 2)}
    return not any((b, a) in pairs for a, b in pairs)


def _read(path: Path, settings: CohortSettings) -> list[Table]:
    """Read one file. Further sheets may hold more subjects, or dropouts, so the user must say."""
    expected = [settings.id, settings.predicted or settings.id]
    if settings.sheets:
        tables = read_named_sheets(path, expected, settings.sheets)
        return [replace(table, decimal=settings.decimal) for table in tables]
    table = read_table(path, expected, head=_HEAD)
    if table.has_more:
        _refuse_too_many(skim_column(table, settings.id), path)
        table = read_table(path, expected)
    table = replace(table, decimal=settings.decimal)
    if table.lines[0].sheet and table.has(settings.id):
        known = {"", *map(id_key, table.texts(settings.id))}
        rivals = rival_sheets(table, *expected)
        others = [name for name, ids in rivals.items() if not known >= set(map(id_key, ids))]
        if others:
            raise InputError(
                f"{path} has subjects on the sheet '{table.lines[0].sheet}', and others on "
                f"{some(map(repr, others))}. Name the sheets to use, as in "
                f"`cohort.sheets: {[table.lines[0].sheet, *others]}`."
            )
    return [table]


def _refuse_too_many(ids: list[str], path: Path) -> None:
    if len(ids) > MAX_SUBJECTS and len(set(map(id_key, ids)) - {""}) > MAX_SUBJECTS:
        raise LimitError(f"{path} has more than the limit of {MAX_SUBJECTS:,} subjects.")


def _refuse_unlike_files(table: Table, settings: CohortSettings) -> None:
    """Refuse a file that lacks a column of the design, which would be empty for all its rows."""
    needed = [settings.id, settings.predicted, settings.visit, settings.site, *settings.confounds]
    for part in table.parts if len(settings.table) > 1 else ():
        for name in filter(table.has, filter(None, needed)):
            part.position(name)


def _with_known_columns(settings: CohortSettings, table: Table) -> CohortSettings:
    """Fill in the columns that FreeSurfer and REDCap name, and the labels of SPSS's codes."""
    id_column = settings.id
    if id_column == CohortSettings.model_fields["id"].default and not table.has(id_column):
        usual = table.first_column() if is_redcap(table) else id_column
        id_column = next(filter(table.has, ("fsid-base", "fsid")), usual)
    folder = settings.folder or ("fsid" if id_column == "fsid-base" and table.has("fsid") else None)
    repeats = is_redcap(table) and len(set(table.texts(id_column))) < len(table.lines)
    known = {
        "id": id_column,
        "folder": folder,
        "visit": settings.visit or folder or (event_column(table) if repeats else None),
        "sex": settings.sex or next(filter(table.has, SEX_COLUMNS), None),
    }
    labels = {
        key: table.spelled(settings.label or "", getattr(settings, key))
        for key in ("positive", "negative", "others")
    }
    return settings.model_copy(update={**known, **labels})


def _label_texts(
    table: Table, settings: CohortSettings, labelled: bool, log: InputLog
) -> list[str] | None:
    """Each row's outcome, or its label if the settings can tell patients from controls by it."""
    if not labelled and not (settings.predicted and table.has(settings.predicted)):
        return [""] * len(table.lines)
    with log.catching():
        if settings.outcome:
            values = read_quantities(table, settings.outcome, settings.quantities, log)
            return ["" if value is None else str(value) for value in values]
        texts = table.texts(settings.label) if settings.label else None
        if texts is None or (labelled and not (settings.positive and settings.negative)):
            return None
        counts = Counter(sorted(filter(None, texts)))
        found = some((f"'{text}' ({count})" for text, count in counts.most_common()), 8)
        present, controls = set(map(level_key, counts)), set(map(level_key, settings.negative))
        faults = [
            f"'{value}' is in both `cohort.positive` and `cohort.negative`. Remove it from one."
            for value in settings.positive
            if level_key(value) in controls
        ] + [
            f"{table.path}: no '{settings.label}' is '{value}', which `cohort.{key}` names. "
            f"The labels are {found or 'all empty'}.{did_you_mean(value, counts)}"
            for key in ("positive", "negative", "others")
            for value in getattr(settings, key)
            if labelled and level_key(value) not in present
        ]
        faults += [
            f"'{value}' is in `cohort.others` and in `positive` or `negative`. Remove one."
            for value in settings.others
            if level_key(value) in {*controls, *map(level_key, settings.positive)}
        ]
        faults += _coded_otherwise(table, settings) if labelled else []
        if faults:
            raise InputError(*faults)
        named = set(map(level_key, [*settings.positive, *settings.negative]))
        return [text if level_key(text) in named or not is_missing(text) else "" for text in texts]
    return None


def _coded_otherwise(table: Table, settings: CohortSettings) -> Iterator[str]:
    """Name each stacked file whose groups all have labels of its own, as 1 and 0 for FEP and HC."""
    named = set(map(level_key, [*settings.positive, *settings.negative, *settings.others]))
    parts = [part for part in table.parts if part.has(settings.predicted)]
    labels = [
        {level_key(t) for t in p.texts(settings.predicted) if not is_missing(t)} for p in parts
    ]
    for n, part in enumerate(parts):
        if len(labels[n]) > 1 and labels[n].isdisjoint(named.union(*labels[:n], *labels[n + 1 :])):
            yield (
                f"{part.path} has other labels than the rest ({some(sorted(labels[n]))}), so all "
                "its subjects would be left out. Add them to `cohort.positive`, `cohort.negative` "
                "or `cohort.others`."
            )


def _rows_by_subject(table: Table, settings: CohortSettings, log: InputLog) -> dict[str, list[int]]:
    ids = table.texts(settings.id)
    rows = grouped(range(len(ids)), lambda row: id_key(ids[row]))
    telling = [table.texts(c) for c in (settings.predicted, settings.visit) if c and table.has(c)]
    # A row with neither a label nor a visit may be a remark or a total.
    filled = [row for row in range(len(ids)) if not telling or any(c[row] for c in telling)]
    rows.pop("", None)
    if lost := [row for row in filled if not id_key(ids[row])]:
        log.refuse(f"{table.place(lost)}: '{settings.id}' is empty. Give every row its id.")
    if rounded := [r for r, text in enumerate(ids) if re.fullmatch(r"\d[.,]\d+E\+\d+", text)]:
        log.refuse(
            f"{table.place(rounded)}: a spreadsheet has rounded the id to '{ids[rounded[0]]}'. "
            "Format the column as text and enter the ids again."
        )
    if long := [row for row in filled if len(file_stem(ids[row])) > MAX_ID_LENGTH]:
        log.refuse(f"{table.place(long)}: the id is too long for a file name. Shorten it.")
    return dict(sorted((max(ids[row] for row in same), same) for same in rows.values()))


def _with_a_label_at_each_visit(cohort_table: CohortTable) -> CohortTable:
    """Give every visit the label of `label_visit`, or else its own or the last one before it.

    A diagnosis lasts, but an outcome holds only for the visit that has it.
    """
    wanted, reasons = cohort_table.settings.label_visit, {}
    if cohort_table.settings.outcome and not wanted:
        return cohort_table
    for subject, visits in cohort_table.visits.items():
        given = {visit.name: visit.label for visit in visits if visit.label}
        labels = list(given.values()) or [""]
        label = labels[0]
        if wanted:
            ends = {"first": labels[0], "last": labels[-1]}
            name = find_visit(wanted, list(given))
            label = ends.get(wanted, "") if name is None else given[name]
            if not cohort_table.is_label(label):
                reasons[subject] = f"{cohort_table.target.lacking(label)} at the visit '{wanted}'"
        for position, visit in enumerate(visits):
            label = label if wanted else visit.label or label
            if label != visit.label:
                visits[position] = visit._replace(label=label)
    if not (cohort_table.labelled and cohort_table.labels and cohort_table.settings.visit):
        return cohort_table
    if reasons and len(reasons) == len(cohort_table.visits):
        names = sorted({visit.name for visits in cohort_table.visits.values() for visit in visits})
        cohort_table.labels = None
        nobody = "has an outcome" if cohort_table.settings.outcome else "is in either group"
        raise InputError(
            f"`cohort.label_visit`: nobody {nobody} at '{wanted}'. "
            f"Write first, last or one of {some(names, 12)}."
        )
    return cohort_table.without(reasons)


def _visits(
    table: Table, settings: CohortSettings, labels: list[str], log: InputLog
) -> list[Visit]:
    """A visit for each row. A column that cannot be read is refused and left blank."""
    names = folders = [""] * len(table.lines)
    months = [math.nan] * len(table.lines)
    with log.catching():
        names = table.texts(settings.visit) if settings.visit else names
    with log.catching():
        folders = table.texts(settings.folder) if settings.folder else folders
    with log.catching():
        if settings.time:
            months = read_months(table, settings.time.column, settings.time.unit)
    return list(map(Visit, names, range(len(names)), months, folders, labels))


def _refuse_repeats(table: Table, subject: str, visits: list[Visit], named: bool) -> None:
    for same in grouped(visits, lambda visit: visit_key(visit.name)).values():
        place = table.place([visit.row for visit in same])
        if len(same) > 1 and named:
            raise InputError(
                f"{place}: '{subject}' has visit '{same[0].name}' more than once. Keep one row."
            )
        if len(same) > 1:
            raise InputError(
                f"{place}: the id '{subject}' is repeated. Keep one row for each subject, "
                "or name the column of visits in `cohort.visit`."
            )
        if len(visits) > 1 and not same[0].name:
            raise InputError(f"{place}: this row of '{subject}' has no visit. Fill it in.")
