"""The study file: every key, its default and its limits."""

import os
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any, Literal, Self, cast

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    PrivateAttr,
    Tag,
    ValidationInfo,
    create_model,
    field_validator,
    model_validator,
)

from psyfold.bands import DEFAULT_BANDS
from psyfold.errors import did_you_mean, listed
from psyfold.methods.base import Options
from psyfold.methods.registry import METHODS

RESERVED_NAMES = ("paper", "logs", "outdated", "simulated", "predict")
MethodName: Any = Literal[tuple(name for name in METHODS if name != "confounds")]


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _distinct(values: list[Any]) -> list[Any]:
    return list(dict.fromkeys(values))


def _from_study_folder(path: Path, info: ValidationInfo) -> Path:
    return Path(os.path.normpath((info.context or Path.cwd()) / path.expanduser()))


OneOrMore = BeforeValidator(_as_list)
Distinct = AfterValidator(_distinct)
Words = Annotated[list[str], OneOrMore, Distinct]
Location = Annotated[Path, AfterValidator(_from_study_folder)]
Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$")]
Shown = Annotated[str, Field(min_length=1, max_length=200)]
Positive = Annotated[float, Field(gt=0)]
Prevalence = Annotated[float, Field(gt=0, lt=1)]
Axis = Annotated[list[Positive], Field(min_length=1, max_length=32), OneOrMore, Distinct]
Counts = Annotated[list[Annotated[int, Field(ge=1, le=30)]], OneOrMore, Distinct]
Methods = Annotated[list[MethodName], Field(min_length=1), OneOrMore, Distinct]


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True
    )

    def without_paths(self) -> dict[str, Any]:
        """For jobs that describe a study, and need not be redone when it moves."""
        located = (key for key, value in self if any(isinstance(v, Path) for v in _as_list(value)))
        return self.model_dump(mode="json") | dict.fromkeys(located, True)

    @model_validator(mode="before")
    @classmethod
    def _drop_empty_keys(cls, given: Any) -> Any:
        if isinstance(given, dict):
            return {key: value for key, value in given.items() if value is not None}
        return given


class Time(Section):
    column: str
    unit: Literal["days", "months", "years", "date"]


class Range(Section):
    min: float | None = None
    max: float | None = None

    @model_validator(mode="after")
    def _holds_something(self) -> Self:
        bounds = [bound for bound in (self.min, self.max) if bound is not None]
        if not bounds or bounds != sorted(bounds):
            raise ValueError("give `min`, `max` or both, with `min` not above `max`")
        return self


Rule = Annotated[
    Annotated[Range, Tag("range")] | Annotated[Words, Field(min_length=1), Tag("values")],
    Discriminator(lambda given: "range" if isinstance(given, dict | Range) else "values"),
]


class Validation(Section):
    outer: Literal["auto", "loo", "site"] | Annotated[int, Field(ge=2)] = "auto"
    inner: Literal["loo"] | Annotated[int, Field(ge=2)] = 5
    repeats: int = Field(1, ge=1, le=100)
    rebalance: bool = True
    permutations: int = Field(0, ge=0, le=100_000)
    seed: int = Field(0, ge=0)


class CohortSettings(Section):
    table: Annotated[list[Location], Field(min_length=1), OneOrMore, Distinct]
    id: str = "participant_id"
    label: str | None = None
    positive: Words = []
    negative: Words = []
    outcome: str | None = None
    label_visit: str | None = None
    others: Words = []
    prevalence: Prevalence | None = None
    external: dict[str, Rule] = {}
    confounds: Words = []
    correlates: Words = []
    site: str | None = None
    family: str | None = None
    sex: str | None = None
    visit: str | None = None
    time: Time | None = None
    folder: str | None = None
    motion: str | None = None
    include: dict[str, Rule] = {}
    exclude: dict[str, Rule] = {}
    sheets: Words = []
    decimal: Literal[".", ","] | None = None
    categories: Words = []
    quantities: Words = []
    _all_predicted: frozenset[str] = PrivateAttr(frozenset())
    _replaced_label: str | None = PrivateAttr(None)

    @property
    def predicted(self) -> str:
        """The column of the outcome or the label; empty if neither is set."""
        return self.outcome or self.label or ""

    @property
    def role(self) -> str:
        return "outcome" if self.outcome else "label"

    @property
    def all_predicted(self) -> frozenset[str]:
        """The columns that the cohort or any analysis of its study predicts."""
        return self._all_predicted

    @property
    def replaced_label(self) -> str | None:
        """The cohort's `label`, in an analysis that predicts an outcome in its place."""
        return self._replaced_label

    @model_validator(mode="after")
    def _predicts_one_thing(self) -> Self:
        _refuse_groups_of_an_outcome(self)
        return self


# The keys of `cohort` that say what is predicted. An analysis may have its own.
CONTRAST = ("label", "positive", "negative", "outcome", "label_visit")
_GROUP_KEYS = ("label", "positive", "negative", "others", "prevalence")


def _refuse_groups_of_an_outcome(settings: Any) -> None:
    given = [f"`{key}`" for key in _GROUP_KEYS if getattr(settings, key, None)]
    if settings.outcome and given:
        raise ValueError(
            f"`outcome` predicts a number, so it cannot go with {listed(given)}. Keep the one "
            "here, and set the other in an analysis of its own; `include` chooses a group"
        )


# The methods declare their own keys. Each is None unless given, which leaves it to the method.
_OPTIONS = {option.name: option for each in METHODS.values() for option in fields(each.options)}
_AXES: dict[type | None, Any] = {float: Axis | None, int: Counts | None}
_GRID_KEYS: Any = {
    key: (_AXES[option.metadata["axis"]], None)
    for key, option in _OPTIONS.items()
    if option.metadata
}
_METHOD_KEYS: Any = {
    key: (cast(Any, option.type) | None, None)
    for key, option in _OPTIONS.items()
    if not option.metadata
}
GridSettings: Any = create_model("GridSettings", __base__=Section, **_GRID_KEYS)
MethodSettings: Any = create_model("MethodSettings", __base__=Section, **_METHOD_KEYS)


class Analysis(MethodSettings):
    """The keys that every kind has. A kind's own keys describe its source."""

    methods: Methods
    label: str | None = None
    positive: Words = []
    negative: Words = []
    outcome: str | None = None
    label_visit: str | None = None
    validation: Validation | None = None
    prevalence: Prevalence | None = None
    covariates: Words = []
    include: dict[str, Rule] = {}
    exclude: dict[str, Rule] = {}
    grid: GridSettings = GridSettings()
    remedies: Annotated[list[Literal["regress", "overlap", "combat"]], OneOrMore, Distinct] = []
    fold_jobs: int = Field(100, ge=1, le=10_000)
    reference: Literal["auto", "none"] | Location = "auto"
    expected: Annotated[list[Location], Field(max_length=20), OneOrMore, Distinct] = []

    @property
    def contrast(self) -> dict[str, Any]:
        return {key: value for key in CONTRAST if (value := getattr(self, key))}

    def outcome_in(self, cohort: CohortSettings) -> str | None:
        """Its own outcome or, unless it names groups, the cohort's."""
        return self.outcome or (None if self.contrast.keys() & _GROUP_KEYS else cohort.outcome)

    def options(self, method: str) -> Options:
        return METHODS[method].options_from(dict(self) | dict(self.grid))

    def tunes(self, method: str) -> bool:
        return METHODS[method].is_nested(self.options(method))

    @property
    def uses_knowledge(self) -> bool:
        return any(METHODS[method].uses_knowledge for method in self.methods)

    @property
    def is_nested(self) -> bool:
        return any(map(self.tunes, self.methods))

    @property
    def source(self) -> str:
        """Its name in `sources/registry.py`."""
        return self.kind

    @property
    def has_aligned_blocks(self) -> bool:
        return False

    @property
    def suits_a_paper(self) -> bool:
        """Whether its features are those of a paper, whose method is then a default too."""
        return True

    @model_validator(mode="after")
    def _default_methods(self) -> Self:
        if "methods" not in self.model_fields_set and not self.suits_a_paper:
            object.__setattr__(self, "methods", ["adaptive"])  # the model is frozen
        return self

    @model_validator(mode="after")
    def _predicts_one_thing(self) -> Self:
        _refuse_groups_of_an_outcome(self)
        return self

    def for_an_outcome(self, name: str) -> Self:
        """Leave the classifiers out of the default methods, and refuse those that are asked for."""
        able = [method for method in self.methods if "outcome" in METHODS[method].targets]
        if "methods" in self.model_fields_set and able != self.methods:
            unable = [f"`{method}`" for method in self.methods if method not in able]
            raise ValueError(
                f"{name}.methods: {listed(unable)} can only classify, and this analysis predicts "
                "an outcome. Use `adaptive` or `ridge`"
            )
        if self.prevalence:
            raise ValueError(f"{name}: an outcome has no `prevalence`. Remove it")
        return self.model_copy(update={"methods": able})

    @property
    def parts(self) -> dict[str, "Analysis"]:
        return {}

    def resolved(self) -> dict[str, Any]:
        """With the defaults of its methods, where they agree."""
        settings = self.model_dump(mode="json")
        options = [vars(self.options(method)) for method in self.methods]
        for key in _METHOD_KEYS:
            if len(values := {own[key] for own in options if key in own}) == 1:
                settings[key] = values.pop()
        return settings

    @model_validator(mode="after")
    def _methods_accept_their_options(self) -> Self:
        for method in self.methods:
            self.options(method)
        return self


class Fmri(Analysis):
    kind: Literal["fmri"]
    format: str  # `maps`, `matrices`, or one of sources/fmri/formats
    measure: str = "falff"  # one of sources/fmri/measures
    path: Location
    task: str | None = None
    space: str | None = None
    session: str | None = None
    entities: dict[str, str | None] = {}
    mask: Location | None = None
    layout: Literal["time-by-regions", "regions-by-time"] = "time-by-regions"
    values: Literal["correlation", "fisher-z", "covariance", "other"] | None = None  # of matrices
    tr: Positive | None = None
    bands: dict[Name, tuple[float, float]] = Field(DEFAULT_BANDS, min_length=1, max_length=12)
    max_frequency: Positive | None = None
    uncensored: bool = False
    drop_volumes: int | None = Field(None, ge=0)
    smoothing: float | None = Field(None, ge=0, le=20)
    nuisance: Literal["motion24", "motion6"] = "motion24"
    max_mean_fd: Positive = 0.5
    min_coverage: float = Field(0.8, ge=0, le=1)
    atlas: Location | None = None
    atlas_labels: Location | None = None
    methods: Methods = ["adaptive", "mlmt-ts"]

    @property
    def source(self) -> str:
        return self.format if self.format in ("maps", "matrices") else "fmri"

    @property
    def has_aligned_blocks(self) -> bool:
        return self.measure != "connectivity"

    @property
    def suits_a_paper(self) -> bool:
        return self.has_bands

    @property
    def has_bands(self) -> bool:
        if self.format == "maps":
            return "{band}" in str(self.path) or self.bands != DEFAULT_BANDS
        return self.measure == "falff"

    def resolved(self) -> dict[str, Any]:
        """Without defaults that would misname the features."""
        idle = ["measure"] * (self.format == "maps") + ["bands"] * (not self.has_bands)
        return {key: value for key, value in super().resolved().items() if key not in idle}

    @model_validator(mode="before")
    @classmethod
    def _matrices_are_connectivity(cls, given: Any) -> Any:
        if not (isinstance(given, dict) and given.get("format") == "matrices"):
            return given
        if given.get("measure") not in (None, "connectivity"):
            raise ValueError("matrices measure connectivity; remove `measure`")
        return given | {"measure": "connectivity"}

    @field_validator("bands")
    @classmethod
    def _bands_rise(cls, bands: dict[str, tuple[float, float]]) -> dict[str, tuple[float, float]]:
        for name, (low, high) in bands.items():
            if not 0 <= low < high:
                raise ValueError(f"write {name} as [low, high] in Hz, with 0 <= low < high")
        return bands


class Morphometry(Analysis):
    kind: Literal["morphometry"]
    format: Literal["freesurfer", "table", "maps"]
    path: Annotated[list[Location], Field(min_length=1), OneOrMore]
    features: dict[str, Annotated[Words, Field(min_length=1)]] = Field({}, max_length=64)
    timepoint: Literal["baseline", "followup", "change", "slope"] = "baseline"
    zeros: Literal["auto", "missing", "measured"] = "auto"
    adjust: dict[str, Words] = {}  # by entry of `features`
    min_coverage: float = Field(0.8, ge=0, le=1)
    mask: Location | None = None  # this and the next three are for maps
    smoothing: float | None = Field(None, ge=0, le=20)
    atlas: Location | None = None
    atlas_labels: Location | None = None
    methods: Methods = ["adaptive", "co-mkl"]

    @property
    def source(self) -> str:
        return "maps" if self.format == "maps" else "morphometry"

    @property
    def has_aligned_blocks(self) -> bool:
        return self.format == "maps"

    @property
    def suits_a_paper(self) -> bool:
        return self.format != "maps"

    @property
    def regressors(self) -> list[str]:
        return sorted({name for own in self.adjust.values() for name in own})

    @field_validator("adjust", mode="before")
    @classmethod
    def _for_every_entry(cls, given: Any, info: ValidationInfo) -> Any:
        entries = info.data.get("features") or ["grey"]
        return given if isinstance(given, dict) else dict.fromkeys(entries, given)

    @model_validator(mode="after")
    def _keys_suit_the_format(self) -> Self:
        maps = self.format == "maps"
        if maps and len(self.path) > 1:
            raise ValueError("give one pattern in `path`, or an analysis for each and a fusion")
        if not maps and not self.features:
            raise ValueError("`features` is missing")
        for entry in () if maps else self.adjust.keys() - self.features.keys():
            raise ValueError(f"`adjust` names '{entry}', which is not an entry of `features`")
        return self


class Fusion(Analysis):
    kind: Literal["fusion"]
    of: Annotated[Words, Field(min_length=2, max_length=20)]
    methods: Methods = ["adaptive"]
    _parts: dict[str, Analysis] = PrivateAttr({})

    @property
    def parts(self) -> dict[str, Analysis]:
        return self._parts

    @property
    def atlas(self) -> Path | None:
        return getattr(self._named_part, "atlas", None)

    @property
    def atlas_labels(self) -> Path | None:
        return getattr(self._named_part, "atlas_labels", None)

    @property
    def _named_part(self) -> Analysis | None:
        return next((part for part in self.parts.values() if getattr(part, "atlas", None)), None)

    def joining(self, analyses: dict[str, Any], name: str) -> "Fusion":
        """With its parts, and by default with all their covariates."""
        for part in self.of:
            if part not in analyses:
                hint = did_you_mean(part, analyses)
                raise ValueError(f"{name}.of: there is no analysis '{part}'.{hint}".rstrip("."))
            if isinstance(analyses[part], Fusion):
                raise ValueError(f"{name}.of: '{part}' is a fusion itself; name its parts instead")
        parts = {part: analyses[part] for part in self.of}
        inherited = _distinct([each for part in parts.values() for each in part.covariates])
        given = "covariates" in self.model_fields_set
        update = {"covariates": self.covariates if given else inherited}
        first, *rest = parts.values()
        if not self.contrast and any(part.contrast != first.contrast for part in rest):
            raise ValueError(
                f"{name}: its parts predict different things. Say what the fusion predicts, as "
                "with `positive` and `negative`, or `outcome`"
            )
        joined = self.model_copy(update=update | (self.contrast or first.contrast))
        joined._parts = parts
        return joined


class Simulation(Section):
    folder: Location
    subjects: int = Field(46, ge=4, le=10_000)
    seed: int = Field(0, ge=0)
    effect: float = Field(1.5, ge=0, le=10)
    format: Literal["fmriprep", "raw", "timeseries", "maps"] = "fmriprep"
    voxel_size: float = Field(3.0, ge=2, le=12)
    volumes: int = Field(150, ge=60, le=2_000)


AnyAnalysis = Annotated[Fmri | Morphometry | Fusion, Field(discriminator="kind")]


class Study(Section):
    cohort: CohortSettings
    names: dict[str, Shown | dict[str, Shown]] = {}
    analyses: dict[Name, AnyAnalysis] = Field(min_length=1, max_length=100)
    validation: Validation = Validation.model_validate({})
    results: Location = Field(Path("results"), validate_default=True)
    simulate: Simulation | None = None
    paper: bool = False

    @field_validator("analyses")
    @classmethod
    def _in_context(cls, analyses: dict[str, Any], info: ValidationInfo) -> dict[str, Any]:
        """Give fusions their parts, and outcomes their methods."""
        cohort, placed = info.data.get("cohort"), {}
        for name, given in analyses.items():
            analysis = given.joining(analyses, name) if isinstance(given, Fusion) else given
            continuous = cohort and analysis.outcome_in(cohort)
            placed[name] = analysis.for_an_outcome(name) if continuous else analysis
        return placed

    def validation_of(self, name: str) -> Validation:
        """Return the study's validation, but for the keys that this analysis sets."""
        own = self.analyses[name].validation
        return self.validation.model_copy(update=own.model_dump(exclude_unset=True) if own else {})

    def resolved(self) -> dict[str, Any]:
        """A study file with every default filled in."""
        analyses = {name: analysis.resolved() for name, analysis in self.analyses.items()}
        for name, settings in analyses.items():
            if settings["validation"]:
                settings["validation"] = self.validation_of(name).model_dump()
        return self.model_dump(mode="json") | {"analyses": analyses}
