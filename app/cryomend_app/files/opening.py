"""Reads files on a thread, and puts what they hold into the document."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from PyQt6.QtCore import QObject, pyqtSignal

from cryomend.maps.fingerprint import fingerprint
from cryomend.maps.mrc import UnknownVoxelSize, read_map
from cryomend.maps.resample import on_grid
from cryomend_app.background import Background
from cryomend_app.controllers.maps import Maps
from cryomend_app.controllers.notices import Notices
from cryomend_app.document.document import Document, HistoryEntry
from cryomend_app.document.open_map import RIVALS, Contents, OpenMap
from cryomend_app.document.settings import Options
from cryomend_app.files.reading import Opened, is_mask, read_files
from cryomend_app.worker import tasks
from cryomend_app.worker.process import Task, Worker


class Opener(QObject):
    opened = pyqtSignal()
    """Something new is there to frame."""
    voxel_size_needed = pyqtSignal(str, list)
    """Why, and the files to open once it is known."""

    def __init__(self, document: Document, maps: Maps, notices: Notices, worker: Worker, parent: QObject) -> None:
        super().__init__(parent)
        self.background = Background(self)
        self.background.failed.connect(notices.fail)
        self._document, self._maps, self._notices, self._worker = document, maps, notices, worker
        self._proposed: float | None = None

    def open(self, paths: list[Path], resolution: float | None = None) -> None:
        self._notices.hinted.emit(f"Opening {', '.join(path.name for path in paths)}…")
        absolute = [path.absolute() for path in paths]
        self.background.run(lambda: read_files(absolute, self._document.state), partial(self._take, resolution))

    def set_voxel_size(self, size: float | None, then_open: list[Path] | None = None) -> None:
        """For every map, now and later. None goes back to what the headers say. Computed maps are closed."""

        def reread() -> tuple[OpenMap, ...]:
            state = self._document.state
            return tuple(
                replace(each, contents=Contents.placed(read_map(each.path, size), state.model)[0])
                if each.contents
                else each
                for each in state.maps
                if each.path
            )

        def take(maps: tuple[OpenMap, ...]) -> None:
            self._document.edit("Set the voxel size", voxel_size=size, maps=maps)
            self.opened.emit()
            if then_open:
                self.open(then_open)
            else:
                self._propose_resolution()

        self.background.run(reread, take)

    def flip_maps(self, result: HistoryEntry) -> None:
        """Write each map in the other hand, beside its file, and go on with `result` in those."""

        def flipped() -> tuple[OpenMap, ...]:
            from cryomend.jobs.outputs import write_flipped  # slow to import

            state, maps = self._document.state, []
            work = state.map_for("half1", "main", "half2")
            assert work and work.contents
            for each in state.maps:
                if each.path and each.contents:
                    path = write_flipped(on_grid(each.contents.density, work.contents.density).mirrored(), each.path)
                    density = read_map(path, state.voxel_size)
                    maps.append(
                        OpenMap(path.name, each.role, path, Contents.of(density), fingerprint(density), each.key)
                    )
            return tuple(maps)

        def take(maps: tuple[OpenMap, ...]) -> None:
            self._document.edit(
                "Flip the maps", maps=maps, model=result.model, opened_model=None, model_path=None, moved=()
            )
            self._notices.tell(f"Wrote {', '.join(str(each.path) for each in maps)}.")
            self.opened.emit()

        self.background.run(flipped, take)

    def _take(self, resolution: float | None, found: Opened) -> None:
        document, state = self._document, self._document.state
        changes: dict[str, object] = {}
        if found.model and found.model_path:
            if state.model and all(result.model is not state.model for result in document.results):
                document.remember(HistoryEntry.of(f"Before opening {found.model_path.name}", state))
            for path, model in {found.model_path: found.model, **found.other_models}.items():
                document.remember(HistoryEntry.of_file(model, path))
            changes |= {"model": found.model, "opened_model": found.model, "model_path": found.model_path, "moved": ()}
        if found.maps:
            changes["maps"] = self._with_maps(found)
        if found.afresh and state.maps:
            found.notes.append("The new maps replace the old, and the options start afresh.")
        if changes:
            document.edit("Open", **changes)
        for each in found.maps:
            if document.look.maps[each.key].visible:
                self._maps.make_current(each.key)
        if found.model or (found.maps and not state.maps):
            self.opened.emit()
        options = Options(effort=document.options.effort) if found.afresh and state.maps else document.options
        restraints = tuple(dict.fromkeys((*options.restraints, *found.restraints)))
        document.set_options(
            **vars(options) | found.options | {"restraints": restraints, "resolution": resolution or options.resolution}
        )
        if any(each.role == "half2" for each in found.maps):
            self._propose_resolution()
        self._notices.hinted.emit("")
        if found.notes:
            self._notices.tell(" ".join(found.notes))
        for each in found.maps:
            if each.role == "view" and each.key not in {old.key for old in state.maps} and not is_mask(each.name):
                self._offer_roles(each)
        unsized = [(path, error) for path, error in found.errors if isinstance(error, UnknownVoxelSize)]
        if unsized:
            self.voxel_size_needed.emit(str(unsized[0][1]).split(" Give ")[0], [path for path, _ in unsized])
        for _, error in found.errors:
            if not isinstance(error, UnknownVoxelSize):
                self._notices.fail(error)

    def _with_maps(self, found: Opened) -> tuple[OpenMap, ...]:
        """One map shows at first. New half maps take over from old ones."""
        maps = {} if found.afresh else {each.key: each for each in self._document.state.maps}
        for added in sorted(found.maps, key=lambda each: each.role != "main"):
            styles = self._document.look.maps
            visible = added.role in ("main", "view") or not any(styles[key].visible for key in maps)
            rivals = RIVALS[added.role] if added.role in ("half1", "half2") else ()
            maps = {key: replace(old, role="view") if old.role in rivals else old for key, old in maps.items()}
            self._maps.add_style(
                added, found.levels[added.key], visible and not (added.role == "view" and len(found.maps) > 1)
            )
            maps[added.key] = added
        return tuple(maps.values())

    def _offer_roles(self, added: OpenMap) -> None:
        self._notices.tell(
            f"{added.name} is only on view. An independent map of the same molecule can test the fit.",
            ("Use as test map", partial(self._maps.set_role, "test", added.key)),
            ("Refine against it", partial(self._maps.set_role, "main", added.key)),
        )

    def _propose_resolution(self) -> None:
        state = self._document.state
        first, second = state.map_for("half1"), state.map_for("half2")
        if not first or not second:
            return

        def propose(resolution: float) -> None:
            if self._document.state.map_for("half1") is not first:
                return
            text = f"{first.name} and {second.name} are paired. Their FSC falls to 0.143 at {resolution:g} Å."
            use = partial(self._document.set_options, resolution=resolution)
            if self._document.options.resolution in (None, self._proposed, resolution):
                use()
                self._notices.tell(text)
            else:
                self._notices.tell(text, (f"Use {resolution:g} Å", use))
            self._proposed = resolution

        self._worker.submit(
            Task(tasks.half_map_resolution, (first.path, second.path, state.voxel_size), propose, self._notices.fail)
        )
