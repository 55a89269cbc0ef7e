"""The 3D view: the camera, and drawing the document through it."""

import time
from dataclasses import replace

import numpy as np
import pyvista as pv
from PyQt6.QtCore import QEasingCurve, QPointF, QVariantAnimation, pyqtSignal
from PyQt6.QtGui import QColor, QImage, QPainter, QResizeEvent
from PyQt6.QtWidgets import QVBoxLayout, QWidget
from pyvistaqt import QtInteractor
from scipy.spatial.transform import Rotation
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkCommonCore import vtkUnsignedCharArray

from cryomend.model.model import Model
from cryomend_app.background import single_shot
from cryomend_app.document.document import Document
from cryomend_app.document.settings import Viewpoint
from cryomend_app.scene.camera import Camera
from cryomend_app.scene.colours import rgb
from cryomend_app.scene.draw_maps import draw_maps
from cryomend_app.scene.draw_model import Drawn, draw_model
from cryomend_app.scene.legend import Legend
from cryomend_app.scene.mesh import Mesh
from cryomend_app.scene.stage import Stage, plain
from cryomend_app.scene.sticks import balls, rods
from cryomend_app.theme import Theme

SLOW_FRAME = 0.05
"""Seconds. Where a frame takes longer, as with software OpenGL, a moving view is drawn as a draft."""
SAMPLES = 4
PICK_PIXELS = 14
MOST_REACH = 22.0
"""Ångströms from its middle to which a selection still gets a close-up."""
FOCUS_LAG = 1.0
"""Ångströms that the centre may pan before the close-up is built again round it."""
MOST_IMAGE_SIDE = 6000


class View(QWidget):
    drawn_frame = pyqtSignal(float)
    """With the seconds that drawing took."""

    def __init__(self, document: Document, theme: Theme) -> None:
        super().__init__()
        self.document, self.theme = document, theme
        self.camera = Camera()
        self.drawn: Drawn | None = None
        self.spring: tuple[int, np.ndarray] | None = None
        """The atom that is being pulled, and where the pointer holds it."""
        self._focus, self._reach = np.zeros(3), 0.0
        self._moving = self._slow = self._drafting = False
        self._frame_start = 0.0

        self.canvas = QtInteractor(self, auto_update=False, lighting="none", multi_samples=SAMPLES)
        self.canvas.setAcceptDrops(False)
        self.canvas.setAccessibleName("3D view")
        self._renderer = self.canvas.renderer
        self._gl = self._renderer.GetRenderWindow()
        self._renderer.SetUseOIT(False)
        self._renderer.AddLight(pv.Light(light_type="headlight"))  # without one, VTK hands our shaders no normals
        self._renderer.GetActiveCamera().ParallelProjectionOn()
        self._observers = [
            self._gl.AddObserver("StartEvent", self._frame_started),
            self._gl.AddObserver("EndEvent", self._frame_ended),
        ]
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.canvas)
        self.setFocusProxy(self.canvas)
        self.setMinimumSize(320, 200)
        self.legend = Legend(self, theme)
        self.stage = Stage(self._renderer, self)

        self._refresh = single_shot(self, 0, self.refresh_now)
        self._rest = single_shot(self, 200, self._come_to_rest)
        self._flight = QVariantAnimation(self)
        self._flight.setStartValue(0.0)
        self._flight.setEndValue(1.0)
        self._flight.setDuration(350)
        self._flight.setEasingCurve(QEasingCurve.Type.InOutCubic)
        self._route = (self.camera, self.camera)
        self._flight.valueChanged.connect(self._fly)
        self.stage.built.connect(self.refresh)
        document.changed.connect(self.refresh)

    @property
    def idle(self) -> bool:
        return self.stage.background.idle and not self._refresh.isActive() and not self._moving

    @property
    def size_in_pixels(self) -> tuple[int, int]:
        return self.width(), self.height()

    @property
    def viewpoint(self) -> Viewpoint:
        camera = self.destination
        turn = Rotation.from_matrix(camera.axes).as_rotvec()
        return Viewpoint(tuple(camera.centre.tolist()), tuple(turn.tolist()), float(camera.zoom), float(camera.slab))

    @property
    def destination(self) -> Camera:
        return self._route[1] if self._flight.state() == QVariantAnimation.State.Running else self.camera

    def restore(self, point: Viewpoint) -> None:
        self.move_to(
            Camera(np.array(point.centre), Rotation.from_rotvec(point.turn).as_matrix(), point.zoom, point.slab)
        )

    def set_theme(self, theme: Theme) -> None:
        self.theme = theme
        self.refresh()

    def move_to(self, camera: Camera) -> None:
        self._flight.stop()
        self.camera = camera
        if np.linalg.norm(camera.centre - self._focus) > FOCUS_LAG:
            self._focus = camera.centre
        self.keep_moving()

    def pan(self, right: float, down: float) -> None:
        camera = self.destination
        self.move_to(replace(camera, centre=camera.centre - camera.displacement(right, down, self.size_in_pixels)))

    def keep_moving(self) -> None:
        self._moving = True
        self._rest.start()
        self.refresh()

    def fly_to(self, camera: Camera) -> None:
        self._flight.stop()
        self._route, self._focus = (self.camera, camera), camera.centre
        self._flight.start()
        self.keep_moving()

    def show_all(self, turn: bool = False) -> None:
        """The overview. With `turn`, jump there and show the model from its broadest side."""
        if (xyz := self._extent()) is not None:
            self._frame(xyz, self.camera.facing(xyz) if turn else self.destination, jump=turn)

    def show_mates(self) -> None:
        """The whole assembly, from the side that the model is on."""
        if self.document.shown and not self.document.look.close_up and (xyz := self._extent()) is not None:
            outwards = self.document.shown.xyz.mean(axis=0) - (xyz.min(axis=0) + xyz.max(axis=0)) / 2
            self._frame(xyz, self.destination.from_direction(outwards + 1e-6), jump=False)

    def show_selection(self) -> None:
        model, selection = self.document.model, self.document.selection
        if model is None or not selection.any():
            return
        xyz = model.xyz[selection[model.residue_of_atom]]
        centre = (xyz.min(axis=0) + xyz.max(axis=0)) / 2
        reach = float(np.linalg.norm(xyz - centre, axis=1).max())
        if reach > MOST_REACH:
            self._frame(xyz, self.destination.facing(xyz), jump=False)
        elif selection.sum() == 1 and reach < 5:
            self.centre_on(model.xyz[model.central_atoms[selection][0]])
        else:
            self._reach = max(0.0, reach - 6)
            self.document.set_look(close_up=True)
            camera = self.destination.facing(xyz)
            depth = float(np.abs((xyz - centre) @ camera.axes[2]).max())
            self.fly_to(
                replace(
                    camera, centre=centre, zoom=self._zoom_for(xyz - centre, camera, 3.5, 8.0), slab=max(depth + 2, 6)
                )
            )

    def centre_on(self, point: np.ndarray) -> None:
        camera = self.destination
        if self._reach or not self.document.look.close_up:
            camera, self._reach = replace(camera, zoom=9.0, slab=6.0), 0.0
            self.document.set_look(close_up=True)
        self.fly_to(replace(camera, centre=point))

    def atom_at(self, position: QPointF) -> int | None:
        """The atom of the model as drawn that lies under a point of the view."""
        if not self.drawn or not len(self.drawn.atoms):
            return None
        x, y, z = self.camera.project(self.drawn.model.xyz[self.drawn.atoms], self.size_in_pixels).T
        scale = self.camera.pixels_per_angstrom(self.size_in_pixels)
        away = np.hypot(x - position.x(), y - position.y())
        reach = max(PICK_PIXELS, (0.7 if self.document.look.close_up else 2.0) * scale)
        hit = (away < reach) & (z < self.camera.slab) & (z > -self.camera.depth_behind)
        if not hit.any():
            return None
        # An atom in front wins over one a little nearer to the pointer.
        return int(self.drawn.atoms[np.where(hit, away / scale - 0.05 * z, np.inf).argmin()])

    def refresh(self) -> None:
        if not self._refresh.isActive():
            self._refresh.start()

    def refresh_now(self) -> None:
        self._refresh.stop()
        document, look = self.document, self.document.look
        radius = look.radius + self._reach
        # Two pixels wide or so, in steps, so that zooming seldom builds outlines again.
        outline = 1.5 ** round(np.log(2.2 / self.destination.pixels_per_angstrom(self.size_in_pixels)) / np.log(1.5))
        self.drawn = draw_model(self.stage, document, self.theme, self._focus, radius, min(outline, 0.45))
        draw_maps(self.stage, document, self.theme, self._focus, radius)
        if self.spring and document.model and document.shown:
            self._draw_spring(document.model, document.shown, *self.spring)
        background = QColor(self.theme.view).getRgbF()[:3]
        self._drafting = self._moving and self._slow
        self.stage.finish(background, 0.92 * look.depth_cueing, self._drafting)
        self._gl.SetMultiSamples(0 if self._drafting else SAMPLES)
        self._renderer.SetBackground(background)
        self.legend.show_key(self.drawn.key if self.drawn else None, self.theme)
        self._aim()
        self.canvas.update()

    def image(self, scale: float) -> QImage:
        """The picture with its legend, `scale` times as large as on the screen."""
        scale = min(scale, MOST_IMAGE_SIDE / max(self.size_in_pixels))
        width, height = (round(side * scale) for side in self.size_in_pixels)
        self._come_to_rest()
        self.refresh_now()
        on_screen, pixels = self._gl.GetSize(), vtkUnsignedCharArray()
        self._set_line_width(scale)
        self._gl.SetSize(width, height)
        self._gl.Render()
        self._gl.GetPixelData(0, 0, width - 1, height - 1, 1, pixels, 0)
        self._gl.SetSize(*on_screen)
        self.refresh_now()
        rows = vtk_to_numpy(pixels).reshape(height, -1)[::-1].tobytes()
        image = QImage(rows, width, height, 3 * width, QImage.Format.Format_RGB888).convertToFormat(
            QImage.Format.Format_RGB32
        )
        with QPainter(image) as painter:
            painter.scale(scale, scale)
            painter.translate(self.legend.pos())
            self.legend.paint(painter)
        return image

    def shut_down(self) -> None:
        self.document.changed.disconnect(self.refresh)
        for timer in (self._refresh, self._rest, self._flight):
            timer.stop()
        self.stage.background.close()
        for observer in self._observers:
            self._gl.RemoveObserver(observer)
        self.canvas.close()

    def resizeEvent(self, _: QResizeEvent | None) -> None:
        self.legend.move(10, self.height() - self.legend.height() - 10)
        self.refresh()

    def _draw_spring(self, model: Model, shown: Model, atom: int, end: np.ndarray) -> None:
        start = shown.atoms_named(model.atom_name[atom])[model.residue_of_atom[atom]]
        owner, radius = np.zeros(1, int), np.array([0.05])
        mesh = Mesh.joined(
            [rods(shown.xyz[start][None], end[None], radius, owner), balls(end[None], 4 * radius, owner)]
        )
        self.stage.draw(("spring",), "solid", mesh, plain, rgb(self.theme.problem)[0])

    def _extent(self) -> np.ndarray | None:
        """Points that span the model with its mates, and the map too if the model lies outside it."""
        document, points = self.document, []
        if model := document.shown:
            points = [model.xyz[:: 1 + model.atom_count // 5000]]
            if document.look.mates and document.operators is not None:
                points += [points[0][::10] @ operator[:3, :3].T + operator[:3, 3] for operator in document.operators]
        for each in document.state.maps[:1]:
            if each.contents and (style := document.look.maps.get(each.key)):
                coarse = each.contents.overview
                dense = coarse.origin + 3 * coarse.voxel * np.argwhere(coarse.values[::3, ::3, ::3] > style.level)
                if len(dense) and not (
                    points
                    and (
                        np.abs(points[0].mean(0) - (dense.min(0) + dense.max(0)) / 2) < np.ptp(dense, axis=0) / 2
                    ).all()
                ):
                    points.append(dense[:: 1 + len(dense) // 5000])
        return np.concatenate(points) if points else None

    def _frame(self, xyz: np.ndarray, camera: Camera, jump: bool) -> None:
        turned = xyz @ camera.axes.T
        centre = (turned.min(axis=0) + turned.max(axis=0)) / 2 @ camera.axes
        slab = float(np.linalg.norm(xyz - centre, axis=1).max()) + 6
        camera = replace(camera, centre=centre, zoom=self._zoom_for(xyz - centre, camera, 4.0, 10.0), slab=slab)
        self._reach = 0.0
        self.document.set_look(close_up=False)
        (self.move_to if jump else self.fly_to)(camera)

    def _zoom_for(self, offsets: np.ndarray, camera: Camera, margin: float, least: float) -> float:
        half_sides = np.abs(offsets @ camera.axes[:2].T).max(axis=0) + margin
        return max(least, float((half_sides * min(self.size_in_pixels) / self.size_in_pixels).max()))

    def _aim(self) -> None:
        camera, lens = self.camera, self._renderer.GetActiveCamera()
        distance = camera.slab + 10
        lens.SetFocalPoint(camera.centre)
        lens.SetPosition(camera.centre + distance * camera.axes[2])
        lens.SetViewUp(camera.axes[1])
        lens.SetParallelScale(camera.zoom * self.height() / min(self.size_in_pixels))
        lens.SetClippingRange(distance - camera.slab, distance + camera.depth_behind)
        self._set_line_width(self.devicePixelRatioF())

    def _set_line_width(self, width: float) -> None:
        for layer in self.stage.layers.values():
            layer.actor.GetProperty().SetLineWidth(width)

    def _fly(self, share: float) -> None:
        if self._flight.state() == QVariantAnimation.State.Running:
            self.camera = self._route[0].towards(self._route[1], share)
            self.keep_moving()

    def _come_to_rest(self) -> None:
        if self._flight.state() == QVariantAnimation.State.Running:
            self.camera = self._route[1]
            self._flight.stop()
        self._moving = False
        self.refresh()

    def _frame_started(self, *_: object) -> None:
        self._frame_start = time.perf_counter()

    def _frame_ended(self, *_: object) -> None:
        self._gl.WaitForCompletion()
        seconds = time.perf_counter() - self._frame_start
        if not self._drafting:
            self._slow = seconds > SLOW_FRAME
        self.drawn_frame.emit(seconds)
