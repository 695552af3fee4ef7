"""What a source is: everything that is particular to one kind of data."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypedDict

from psyfold.features import Block, Features, Grid, Quality
from psyfold.study.cohort import Cohort

if TYPE_CHECKING:  # jobs should not wait for what only planning needs
    from psyfold.study.cohort_table import CohortTable
    from psyfold.study.columns import SelectedVisit
    from psyfold.study.input_log import InputLog

Enrol = Callable[[dict[str, "SelectedVisit"]], Cohort]
Measurer = Callable[["Source", Any, Any], Any]  # a subject's entry and recipe -> its MEASUREMENT
MEASUREMENT = "measurement.npz"


class Cost(NamedTuple):
    seconds: float
    megabytes: float


@dataclass
class SourceInputs:
    """An analysis's data, checked and ready to measure. All but `known` is plain JSON."""

    cohort: Cohort
    recipe: Any  # how one subject's values are made; it holds no paths, and is saved with a model
    subjects: dict[str, Any]  # by id: the files to measure, or the values themselves
    limits: dict[str, float] = field(default_factory=dict)  # of quality control
    scope: dict[str, Any] = field(default_factory=dict)  # what else a model's new data must match
    known: dict[str, list[float]] = field(default_factory=dict)  # columns that need no job
    has_visits: bool = True


class SourceDescription(TypedDict, total=False):
    """A source in the reader's words. `[@key]` in a sentence cites a work."""

    title: str
    outline: list[str]  # for `psyfold check`
    sentences: list[str]  # for a paper
    limits: dict[str, float]  # on the figures in `Quality.measures`
    bands: dict[str, list[float]]  # to mark on spectra
    grid: Grid | None  # of the overlays
    maps: str  # the folder, among a subject's files, whose images are results


class Source(ABC):
    """`find` runs when a study is planned, `measure` in a subject's job, and `gather` after all."""

    name: str  # in the registry

    @abstractmethod
    def find(
        self, settings: Any, cohort_table: "CohortTable", log: "InputLog", enrol: Enrol
    ) -> SourceInputs:
        """`enrol` gives the cohort of those who were measured, less any who must be left out."""

    def check_contents(self, found: SourceInputs) -> list[str]:
        """Problems that take too long to look for in a run with nothing to do."""
        return []

    def files(self, subject: Any) -> list[str]:
        """What a subject's job reads. With none, there is no job and `gather` gets the entry."""
        return []

    def measured(self, subject: Any, recipe: Any, measure: Measurer) -> Any:
        """The subject as `gather` takes it, with whatever needs a job handed to `measure`."""
        return measure(self, subject, recipe) if self.files(subject) else subject

    def cost(self, subject: Any, recipe: Any) -> Cost:
        return Cost(0, 0)

    @abstractmethod
    def blocks(self, recipe: Any) -> list[Block]:
        """On a grid they have no columns yet, since those depend on the subjects' voxels."""

    @abstractmethod
    def width(self, recipe: Any) -> int:
        """About how many columns there will be."""

    def conversion_seconds(self, recipe: Any) -> float:
        """What each subject costs in each fold before any method starts."""
        return 0

    def modules(self, recipe: Any) -> list[str]:
        """Name the modules that a recipe has loaded by name, for the jobs' fingerprints."""
        return [type(self).__module__]

    def warm_up(self, subject: Any, recipe: Any) -> None:  # noqa: B027
        """Load what the jobs of this subject and others will share."""

    def measure(self, folder: Path, subject: Any, recipe: Any) -> None:
        """Write MEASUREMENT, and any maps. Nothing in them may depend on another subject."""
        raise NotImplementedError

    @abstractmethod
    def gather(
        self, subjects: Mapping[str, Any], recipe: Any, limits: Mapping[str, float]
    ) -> tuple[Features, Quality]:
        """`subjects` holds the path of each MEASUREMENT. Nobody may be left, which is no error."""

    @abstractmethod
    def describe(self, settings: Any, found: SourceInputs) -> SourceDescription: ...

    @abstractmethod
    def incompatibilities(
        self, recipe: Any, scope: Mapping[str, Any], new: SourceInputs
    ) -> Iterator[str]:
        """Why a model with this recipe and scope cannot score the new data."""

    def recipe_for(self, recipe: Any, new: SourceInputs) -> Any:
        """The recipe that gives new subjects a model's columns."""
        return new.recipe
