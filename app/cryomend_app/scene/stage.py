"""The layers on the screen, and a memory of what they were built from."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import numpy as np
from PyQt6.QtCore import QObject, pyqtSignal
from vtkmodules.vtkRenderingCore import vtkRenderer

from cryomend_app.background import Background
from cryomend_app.scene.layer import Finish, Layer
from cryomend_app.scene.mesh import Mesh

Built = TypeVar("Built")
DRAFT = "draft"


class Stage(QObject):
    """Named layers, and the shapes that they are made from. A shape is built again only when its inputs change."""

    built = pyqtSignal()

    def __init__(self, renderer: vtkRenderer, parent: QObject) -> None:
        super().__init__(parent)
        self.background = Background(self)
        self.layers: dict[tuple[str, ...], Layer] = {}
        self._renderer = renderer
        self._inputs: dict[Hashable, tuple] = {}
        self._shapes: dict[Hashable, Any] = {}
        self._paints: dict[tuple[str, ...], tuple] = {}
        self._used: set[Hashable] = set()

    def now(self, name: Hashable, build: Callable[..., Built], *inputs: Any) -> Built:
        if self._is_stale(name, (build, *inputs)):
            self._shapes[name] = build(*inputs)
        return self._shapes[name]

    def soon(self, name: Hashable, build: Callable[..., Built], *inputs: Any) -> Built | None:
        """Builds on a thread. Until that is done, gives the shape from before, if any."""

        def deliver(shape: Built) -> None:
            if name in self._inputs:
                self._shapes[name] = shape
                self.built.emit()

        if self._is_stale(name, (build, *inputs)):
            self.background.run(lambda: build(*inputs), deliver, name)
        return self._shapes.get(name)

    def draw(
        self, name: tuple[str, ...], finish: Finish, mesh: Mesh, paint: Callable[..., np.ndarray], *inputs: Any
    ) -> None:
        """Show `mesh` in the colours `paint(mesh, *inputs)`. A name ending in DRAFT is for a moving view."""
        name = (finish, *name)
        self._used.add(name)
        if name not in self.layers:
            self.layers[name] = Layer(self._renderer, finish)
        if not _same(self._paints.get(name), (mesh, paint, *inputs)):
            self._paints[name] = (mesh, paint, *inputs)
            self.layers[name].show(mesh)
            self.layers[name].paint(paint(mesh, *inputs))

    def finish(self, background: tuple[float, ...], cueing: float, drafts: bool) -> None:
        """Drop what was not asked for since the last call, and choose between drafts and the real thing."""
        for name in self._inputs.keys() - self._used:
            del self._inputs[name]
            self._shapes.pop(name, None)
        for name, layer in self.layers.items():
            if name not in self._used:
                layer.show(Mesh.empty())
                self._paints.pop(name, None)
            stood_in_for = drafts and (*name, DRAFT) in self._used
            wanted = drafts if name[-1] == DRAFT else not stood_in_for
            layer.actor.SetVisibility(wanted and len(layer.mesh.cells) > 0)
            layer.fade_to(background, cueing)
        self._used.clear()

    def _is_stale(self, name: Hashable, inputs: tuple) -> bool:
        self._used.add(name)
        stale = not _same(self._inputs.get(name), inputs)
        self._inputs[name] = inputs
        return stale


def _same(old: tuple | None, new: tuple) -> bool:
    return old is not None and all(
        a is b or (np.array_equal(a, b) if isinstance(a, np.ndarray) or isinstance(b, np.ndarray) else a == b)
        for a, b in zip(old, new, strict=True)
    )


def plain(_: Mesh, colour: np.ndarray) -> np.ndarray:
    return colour
