"""Finding each subject's files for an analysis, and checking their headers and sidecars."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from psyfold.errors import InputError, some
from psyfold.features import Grid
from psyfold.reading.opening import read_text
from psyfold.sources.duplicates import refuse_duplicates
from psyfold.sources.images.gather import motion_reason
from psyfold.sources.images.grids import (
    UNKNOWN_SPACE,
    common_grid,
    grid_name,
    is_mni_template,
    spans_mni_brain,
    template_of,
)
from psyfold.sources.images.headers import Header, files_of, read_header
from psyfold.sources.images.nifti import digest_of_voxels
from psyfold.sources.patterns import expand
from psyfold.sources.sidecars import Sidecars
from psyfold.study.ids import match_ids
from psyfold.study.input_log import InputLog

if TYPE_CHECKING:
    from psyfold.study.cohort_table import CohortTable

Item = TypeVar("Item")


class FileSearch:
    """One analysis's search for files. Faults go to `log`, so that one does not hide another."""

    def __init__(self, settings: Any, cohort_table: "CohortTable", log: InputLog) -> None:
        from psyfold.study.columns import usual_occasion  # jobs should not wait for it

        self.settings, self.cohort_table, self.log = settings, cohort_table, log
        self.occasions = {s: usual_occasion(visits) for s, visits in cohort_table.visits.items()}
        self.sidecars = Sidecars()
        self.grids: dict[str, str] = {}  # by subject, once their images have been placed

    def refuse_other_keys(self, read: tuple[str, ...]) -> None:
        from psyfold.study.unused_keys import of_source

        motion = ["max_mean_fd"] * bool(self.cohort_table.settings.motion)
        for problem in of_source(self.settings, ("min_coverage", *motion, *read)):
            self.log.refuse(problem)

    def exclude_by_motion(self) -> bool:
        """Leave subjects out by the cohort's column of motion. False if there is no such column."""
        from psyfold.study.columns import motion_of

        limit = getattr(self.settings, "max_mean_fd", None)
        if not (limit and self.cohort_table.settings.motion):
            return False
        for subject, mean_fd in motion_of(self.cohort_table, self.occasions, self.log).items():
            if mean_fd > limit:
                self.log.exclude(subject, motion_reason(mean_fd, limit))
        return True

    def by_subject(self, items: dict[str, Item], place: Path, absent: str) -> dict[str, Item]:
        """Match items to the cohort's ids, and leave out those with none. Without ids, keep all."""
        table, log = self.cohort_table, self.log
        if table.table is None:
            return items
        matches = match_ids(table.ids, items, place, log)
        if not matches:
            raise InputError(
                f"No id in the cohort table ({some(table.ids)}) is among those in {place} "
                f"({some(items)}). Check `cohort.id`."
            )
        if strangers := items.keys() - matches.values():
            log.note("Files of subjects who are not in the cohort table", *strangers)
        for subject in table.visits.keys() - matches.keys():
            log.exclude(subject, absent)
        return {subject: items[matches[subject]] for subject in table.visits if subject in matches}

    def file_per_subject(self, pattern: Path, absent: str, band: str = "") -> dict[str, Path]:
        files: dict[str, list[Path]] = {}
        with self.log.catching():
            files = self.by_subject(expand(pattern, self.cohort_table.ids, band), pattern, absent)
        for subject, paths in files.items():
            if len(paths) > 1:
                message = f"{paths[0]} and {paths[1]} both fit {pattern}. Narrow it."
                self.log.refuse(message, subject)
        return {subject: paths[0] for subject, paths in files.items()}

    def masks(self) -> dict[str, Path]:
        if (mask := self.settings.mask) is None:
            return {}
        if "{subject}" in str(mask):
            return self.file_per_subject(mask, "no mask")
        self.image(mask)
        return dict.fromkeys(self.cohort_table.visits, mask)

    def image(self, path: Path, series: bool = False) -> Header | None:
        """The header of a run, or of a single volume such as a mask; None if it is refused."""
        # What was read is remembered by one file's times, so an image in two is read again.
        reader = self.log.afresh if len(files_of(path)) > 1 else self.log.read
        if not (fields := reader(read_header, path)):
            return None
        header = Header(*fields)
        if not header.oriented:
            fault = (
                "has neither an sform nor a qform, so left and right are unknown. "
                "Convert it again to NIfTI, with its orientation"
            )
        elif series and header.volumes == 1:
            fault = (
                "holds one volume, not a run. Give a 4D image, or a pattern that fits every volume"
            )
        elif not series and header.volumes > 1:
            fault = f"holds {header.volumes} volumes. Give a 3D image"
        else:
            return header
        self.log.refuse(f"{path} {fault}.", path)
        return None

    def place_images(self, images: dict[str, list[tuple[Path, Header]]]) -> Grid:
        """Choose the cohort's grid and name its template. Refuses one image under two ids."""
        self.refuse_copies(images)
        template = template_of([image for scan in images.values() for image in scan])
        headers = {subject: [header for _, header in scan] for subject, scan in images.items()}
        grid = common_grid(headers, self.log)
        self.grids = {subject: grid_name(scan[0]) for subject, scan in headers.items()}
        if template := template or self._unless_mni([scan[0][0] for scan in images.values()]):
            grid["template"] = template
        if not is_mni_template(template):
            why = f"are in {template} space, not MNI"
            if template == UNKNOWN_SPACE:
                why = "neither span the adult MNI brain nor have `space-MNI152` in their names"
            self.log.note(f"The images {why}, so only an `atlas` in their space can name regions")
        return grid

    def _unless_mni(self, paths: list[Path]) -> str | None:
        """Judge an unnamed template by a few images, since one may only have failed."""
        spans = []
        for path in paths[:3]:
            spans.append(self.log.aside().read(spans_mni_brain, path))
            if spans[-1]:
                return None
        return UNKNOWN_SPACE if False in spans else None

    def refuse_copies(self, images: dict[str, list[tuple[Path, Header]]]) -> None:
        """Refuse exact copies. Voxels are read only where the marks in the headers agree."""
        marked: dict[str, list[tuple[str, Path]]] = {}
        for subject, scan in images.items():
            for path, header in scan:
                marked.setdefault(header.mark, []).append((subject, path))
        owners: dict[str, str] = {}
        pairs = set()
        for alike in (files for files in marked.values() if len(dict(files)) > 1):
            for subject, path in alike:
                digest = self.log.read(digest_of_voxels, path)
                if digest and owners.setdefault(digest, subject) != subject:
                    pairs.add((owners[digest], subject))
        with self.log.catching():
            refuse_duplicates(pairs, self.settings.path)

    def check_atlas(self) -> None:
        """Check the atlas. Only the report reads it, so it stays out of the plan's sources."""
        with self.log.catching():
            if self.settings.atlas_labels:
                read_text(self.settings.atlas_labels)
        if self.settings.atlas:
            self.image(self.settings.atlas)
            self.log.sources.discard(str(self.settings.atlas))

    def note_session(self, subject: str, session: str) -> None:
        """Take a subject's columns from the visit that was scanned."""
        from psyfold.study.visits import find_visit

        visits = {visit.name: visit for visit in self.cohort_table.visits.get(subject, [])}
        if name := find_visit(session, list(visits)):
            self.occasions[subject] = self.occasions[subject]._replace(visit=visits[name])
