"""The cohort table, and the keys that name its columns."""

import re
from collections import Counter
from contextlib import suppress
from pathlib import Path

from psyfold.commands.guesses.choice import Choice, Suggestion, best_of, only_one
from psyfold.commands.guesses.layouts import Listing
from psyfold.errors import InputError
from psyfold.reading.cells import STATISTICS_FILES, WORKBOOKS
from psyfold.reading.dates import date_readings
from psyfold.reading.numbers import is_missing, readings
from psyfold.reading.table import Table, name_key, read_table
from psyfold.study.ids import id_key
from psyfold.study.renaming import CONTROL_NAMES

TABLE_SUFFIXES = (".tsv", ".csv", ".txt", ".dat", ".table", *WORKBOOKS, *STATISTICS_FILES)
MAX_TABLES, _MOST_LABELS = 60, 12

# The likeliest names first, as they are after `name_key`.
_NAMES = {
    "id": ["participantid", "fsidbase", "subj(ect)?id|subid|participant|subj(ect)?|sub", "id|fsid"],
    "site": ["site(id|name)?", "scanner.*|cent(er|re)"],
    "family": ["fam(ily)?(id)?"],
    "visit": ["visit(id|number|no)?", "session(id)?|ses", "timepoint|wave"],
    "time": [".*(days|months|years)((since|from).*)?|mrdelay", "(scan|visit|mri)?date|acqtime"],
    "age": [
        "age",
        r"age\W.*|age(at|in)?(scan|baseline|bl|mri|years|yrs)|interviewage",
        "age(at)?(ses|session|visit|v|t|tp|wave)?0*[01]",
    ],
    "sex": ["sex", "gender", "m/f"],
    "motion": ["(func)?meanfd|fdmean"],
}
_LABELS = [
    "diagnosis",
    "dx(group)?",
    "group|.*diagnos.*|diag.*|dx.*|.*dx",
    "condit.*|label|class|status|type|patient|case.*|.*group",
]
_NO_LABEL = re.compile("^age|age$|date|year|ethnic|race|blood|secondary|comorbid")
_GROUP = re.compile(f"{CONTROL_NAMES.pattern}|patients?")


def likely_column(table: Table, role: str) -> str | None:
    for pattern in _NAMES[role]:
        for name in table.header:
            if re.fullmatch(pattern, name_key(name)):
                return name
    return None


def table_files(folders: Listing) -> list[Path]:
    """List the tables, apart from those of which a folder has one for each subject."""
    paths = []
    for folder, names in folders:
        tables = [name for name in names if name.lower().endswith(TABLE_SUFFIXES)]
        shapes = Counter(re.sub(r"\d+", "0", name) for name in tables)
        paths += [folder / name for name in tables if shapes[re.sub(r"\d+", "0", name)] < 5]
    return paths[:MAX_TABLES]


def cohort_tables(paths: list[Path]) -> list[Table]:
    """Read the tables that are likeliest to be the cohort's; there may be several."""

    def rank(table: Table) -> tuple[bool, bool, int]:
        known = {role for role in _NAMES if likely_column(table, role)}
        return not _named_labels(table), table.path.stem.lower() != "participants", -len(known)

    tables = []
    for path in paths:
        with suppress(InputError):
            tables.append(read_table(path, ["participant_id", "subject", "diagnosis", "group"]))
    return [table for table in best_of(tables, rank) if rank(table) != (True, True, 0)]


def describe_cohort(table: Table) -> Suggestion:
    """The keys of `cohort:` that can be guessed."""
    columns = {role: likely_column(table, role) for role in _NAMES}
    subject = columns["id"] or table.first_column()
    ids = [id_key(text) for text in table.texts(subject) if text]
    confounds = [columns[role] for role in ("age", "sex", "motion") if columns[role]]
    cohort: Suggestion = {
        "id": subject,
        "label": _label(table, {subject, *columns.values()}),
        "confounds": [
            name for name in confounds if not all(map(is_missing, table.texts(str(name))))
        ],
        "site": columns["site"],
        "family": columns["family"],
    }
    if len(set(ids)) < len(ids):
        cohort["visit"] = columns["visit"] or ("fsid" if table.has("fsid") else None)
        cohort["time"] = _time(table)
    return cohort


def _label(table: Table, taken: set[str | None]) -> str | Choice:
    """Guess the label by its name, or by a value such as `control`. Few values prove nothing."""
    if named := _named_labels(table):
        return only_one(named)
    levels = {n: dict(label_counts(table, None, n)) for n in table.header if n and n not in taken}
    few = [name for name in levels if 2 <= len(levels[name]) <= _MOST_LABELS]
    telling = [name for name in few if any(map(_GROUP.fullmatch, levels[name]))]
    return only_one(telling) if telling else Choice(None, few)


def _named_labels(table: Table) -> list[str]:
    for pattern in _LABELS:
        names = [name for name in table.header if re.fullmatch(pattern, name_key(name))]
        names = [name for name in names if not _NO_LABEL.search(name_key(name))]
        if names := [n for n in names if 1 <= len(label_counts(table, None, n)) <= _MOST_LABELS]:
            return names
    return []


def label_counts(table: Table, subject: str | None, label: str) -> list[tuple[str, int]]:
    """Each label with its number of subjects, the most common first."""
    ids = table.texts(subject) if subject else range(len(table.lines))
    pairs = set(zip(ids, table.texts(label), strict=True))
    return Counter(sorted(text for _, text in pairs if not is_missing(text))).most_common()


def _time(table: Table) -> dict[str, str] | None:
    for name in table.header:
        key = name_key(re.sub(r"[()\[\]]", "", name))
        if re.search("educ|school|birth|ill|onset", key):
            continue
        if any(re.fullmatch(pattern, key) for pattern in _NAMES["time"]):
            texts = [text for text in table.texts(name) if not is_missing(text)]
            unit = next((unit for unit in ("months", "years", "date") if unit in key), "days")
            if texts and all(map(readings, texts)):
                return {"column": name, "unit": unit}
            if texts and all(map(date_readings, texts)):
                return {"column": name, "unit": "date"}
    return None
