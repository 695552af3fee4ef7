"""Reading a study file, with messages that name the key and the fix."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from psyfold.errors import InputError, did_you_mean
from psyfold.reading.opening import read_text
from psyfold.study import schema, unused_keys
from psyfold.study.schema import Study

MAX_BYTES = 1 << 20
MAX_VALUES = 200_000
_SECTIONS: dict[str, type[schema.Section]] = {
    "cohort": schema.CohortSettings,
    "grid": schema.GridSettings,
    "time": schema.Time,
    "range": schema.Range,
    "validation": schema.Validation,
    "simulate": schema.Simulation,
    "fmri": schema.Fmri,
    "fusion": schema.Fusion,
    "morphometry": schema.Morphometry,
}
_CHOICES = {
    "outer": "write auto, loo, site or a number of folds from 2",
    "inner": "write loo or a number of folds from 2",
}


class _TooManyValues(yaml.YAMLError):
    pass


class _TextLoader(yaml.SafeLoader):
    """Keeps scalars as typed, so that the label 010 is not 8 and the label NO is not False."""

    yaml_implicit_resolvers = {  # noqa: RUF012
        first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith((":null", ":merge"))]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def compose_node(self, parent: Any, index: Any) -> Any:
        """Count each node's values, since aliases of aliases let a few lines stand for billions."""
        node: Any = super().compose_node(parent, index)
        if not hasattr(node, "size"):
            inner = node.value if isinstance(node, yaml.CollectionNode) else []
            parts = chain(*inner) if isinstance(node, yaml.MappingNode) else inner
            # An alias inside its own anchor has no size yet, and no end.
            unfinished = node.end_mark is None
            node.size = MAX_VALUES * unfinished + 1 + sum(part.size for part in parts)
        if node.size > MAX_VALUES:
            raise _TooManyValues
        return node

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(None, None, f"{key.value} is set twice", key.start_mark)
            seen.add(str(key.value))
        return node


class StudyFileError(InputError):
    """Has the study without the faulty keys, if there is one, so that its data can be checked."""

    remainder: Study | None = None


def load_study(path: Path) -> Study:
    return study_from(read_settings(path), path)


def overridden(given: dict[str, Any], changes: Iterable[str]) -> dict[str, Any]:
    """Apply changes written `key=value`, as for Snakemake's `--config`, at any depth."""
    for change in changes:
        try:
            key, text = change.split("=", 1)
            given = _merge(given, {key: yaml.load(text, _TextLoader)})
        except (ValueError, yaml.YAMLError):
            raise InputError(f"--config {change}: write `key=value`, as in `paper=true`.") from None
    return given


def study_from(given: dict[str, Any], path: Path | None) -> Study:
    """Validate settings. Relative paths start at the study file's folder, if there is a `path`."""
    folder = path.absolute().parent if path else Path.cwd()
    try:
        study = Study.model_validate(given, context=folder)
        remainder: Study | None = study
        problems = list(_conflicts(study))
    except ValidationError as invalid:
        problems = [_explain(error) for error in invalid.errors()]
        remainder = _without_faults(given, folder)
    if not problems:
        return study
    error = StudyFileError(*(f"{path or 'config'}: {problem}" for problem in problems))
    error.remainder = remainder
    raise error


def _without_faults(given: dict[str, Any], folder: Path) -> Study | None:
    while given:
        try:
            return Study.model_validate(given, context=folder)
        except ValidationError as invalid:
            key, *deeper = _place(invalid.errors()[0])
            section = given
            if key not in section:
                break
            for part in deeper:
                if not (isinstance(section[key], dict) and part in section[key]):
                    break
                section, key = section[key], part
            del section[key]
    return None


def read_settings(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise InputError(f"{path}: no such study file. `psyfold init DATA_DIR` writes one.")
    try:
        given = yaml.load(read_text(path, MAX_BYTES), _TextLoader)
    except _TooManyValues:
        raise InputError(
            f"{path}: with its aliases (*name) written out, this has more than the limit of "
            f"{MAX_VALUES:,} values. Remove the aliases that hold other aliases."
        ) from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(
            f"{path}, line {line}: {error.problem}. Indent with spaces, set each key once, and "
            "put single quotes around a value that starts with * or { or holds a backslash."
        ) from None
    except (yaml.YAMLError, RecursionError):
        raise InputError(f"{path}: this is not YAML text. Save it as plain UTF-8.") from None
    if not isinstance(given, dict):
        raise InputError(f"{path}: expected the keys `cohort:` and `analyses:`.")
    return given


def _merge(given: Any, override: Any) -> Any:
    if not (isinstance(given, dict) and isinstance(override, Mapping)):
        return override
    return given | {key: _merge(given.get(key), value) for key, value in override.items()}


def _place(error: Any) -> list[str]:
    place = [str(part) for part in error["loc"]]
    if place[0] == "analyses":
        del place[2:3]  # pydantic names the analysis's kind here
    rules = 1 if place[0] == "cohort" else 2
    if place[rules : rules + 1] in (["include"], ["exclude"]):
        del place[rules + 2 : rules + 3]  # and whether a rule is a range
    return place


def _explain(error: Any) -> str:
    place, section = _place(error), _section_of([str(part) for part in error["loc"]])
    if place[-3:-2] == ["validation"] and place[-2] in _CHOICES:
        return f"{'.'.join(place[:-1])}: {_CHOICES[place[-2]]}, not {error['input']!r}."
    key = ".".join(part for part in place if part != "[key]")
    match error["type"]:
        case "extra_forbidden":
            known = list(section.model_fields)
            hint = did_you_mean(place[-1], known) or f" The keys here are {', '.join(known)}."
            return f"{key}: unknown key.{hint}"
        case "missing":
            return f"{key}: this key is required."
        case "union_tag_not_found" | "union_tag_invalid":
            return f"{key}.kind: write `kind: fmri`, `kind: morphometry` or `kind: fusion`."
        case "string_pattern_mismatch":
            return f"{key}: a name may hold up to 64 letters, digits, - and _."
        case "model_type" | "model_attributes_type" | "dict_type":
            return f"{key}: expected `key: value` lines, indented below it."
    shown = f" (found {error['input']!r})" if isinstance(error["input"], str) else ""
    return f"{key}: {error['msg'].removeprefix('Value error, ')}{shown}."


def _section_of(place: list[str]) -> type[schema.Section]:
    return _SECTIONS.get(place[-2], Study) if len(place) > 1 else Study


def _conflicts(study: Study) -> Iterator[str]:
    folded = [name.lower() for name in study.analyses]
    for name in study.analyses:
        if name.lower() in schema.RESERVED_NAMES or folded.count(name.lower()) > 1:
            yield f"analyses.{name}: another folder of the results has this name; pick another."
    for name, analysis in study.analyses.items():
        validation = study.validation_of(name)
        key = f"analyses.{name}.validation" if analysis.validation else "validation"
        if validation.repeats > 1 and not isinstance(validation.outer, int):
            yield f"{key}.repeats: only k-fold can be repeated; set `outer` to a number."
    yield from unused_keys.of_study(study)
    if study.results.is_file():
        yield f"results: {study.results} is a file; name a folder."
