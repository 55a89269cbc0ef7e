"""One mesh on the screen, with its shading."""

from typing import Literal

import numpy as np
import pyvista as pv
from vtkmodules.vtkCommonCore import vtkInformation
from vtkmodules.vtkRenderingCore import vtkActor, vtkPolyDataMapper, vtkRenderer
from vtkmodules.vtkRenderingOpenGL2 import vtkOpenGLActor

from cryomend_app.scene.mesh import Mesh

Finish = Literal["solid", "glass", "wire", "outline", "screen"]
"""A screen is unseen, and hides all but the nearest sheet of the glass that is drawn after it."""

# These stand in for VTK's lighting, which has neither depth cueing nor darkened rims. The camera is orthographic,
# so gl_FragCoord.z runs evenly from the front clipping plane to the back one.
_LIGHT = """
  vec3 n = normalize(normalVCVSOutput);
  float facing = abs(n.z);
  float key = max(dot(n, normalize(vec3(-0.4, 0.55, 0.75))), 0.0);
  float fill = max(dot(n, normalize(vec3(0.7, -0.3, 0.5))), 0.0);
  float gloss = pow(max(dot(n, normalize(vec3(-0.22, 0.3, 0.93))), 0.0), 48.0);
"""
_SHADING: dict[Finish, str] = {
    "solid": _LIGHT
    + """
  vec3 lit = diffuseColor * (0.36 + 0.66 * key + 0.16 * fill) * mix(0.5, 1.0, smoothstep(0.0, 0.45, facing));
  vec4 shade = vec4(mix(lit + 0.26 * gloss, background, fog), 1.0);
""",
    "glass": _LIGHT
    + """
  float rim = pow(1.0 - facing, 2.0);
  float cover = min(1.0, opacity * (mix(0.4, 1.0, opacity) + 2.2 * rim) + 0.1 * gloss * opacity);
  vec4 shade = vec4(diffuseColor * (0.55 + 0.5 * key + 0.15 * fill) + 0.35 * gloss, cover * (1.0 - fog) * (1.0 - fog));
""",
    "wire": "vec4 shade = vec4(ambientColor + diffuseColor, opacity * (1.0 - fog) * (1.0 - fog));",
    "screen": "vec4 shade = vec4(background, 0.001);",
    "outline": "vec4 shade = vec4(mix(ambientColor + diffuseColor, background, fog), 1.0);",
}


class Layer:
    def __init__(self, renderer: vtkRenderer, finish: Finish) -> None:
        self.mesh = Mesh.empty()
        self._data, self._mapper, self.actor = pv.PolyData(), vtkPolyDataMapper(), vtkActor()
        self._mapper.SetColorModeToDirectScalars()
        self._mapper.SetInputData(self._data)
        self.actor.SetMapper(self._mapper)
        look = self.actor.GetProperty()
        look.SetLighting(finish in ("solid", "glass"))
        # An outline is the far side of a slightly larger copy.
        look.SetFrontfaceCulling(finish == "outline")
        look.SetBackfaceCulling(finish in ("glass", "screen"))
        self.actor.SetForceTranslucent(finish in ("glass", "wire", "screen"))
        if finish == "screen":
            self.actor.SetPropertyKeys(vtkInformation())
            self.actor.GetPropertyKeys().Set(vtkOpenGLActor.GLDepthMaskOverride(), 1)
        code = (
            f"float fog = cueing * smoothstep(0.3, 1.0, gl_FragCoord.z);\n{_SHADING[finish]}\ngl_FragData[0] = shade;"
        )
        self.actor.GetShaderProperty().AddFragmentShaderReplacement("//VTK::Light::Impl", True, code, False)
        self._fog: tuple[tuple[float, ...], float] | None = None
        renderer.AddActor(self.actor)

    def show(self, mesh: Mesh) -> None:
        if mesh is self.mesh:
            return
        self.mesh, self._data = mesh, pv.PolyData()
        if len(mesh.cells):
            self._data.points = mesh.points
            cells = pv.CellArray.from_regular_cells(mesh.cells)
            (self._data.SetLines if mesh.cells.shape[1] == 2 else self._data.SetPolys)(cells)
            self._data.point_data.active_normals = mesh.normals
        self._mapper.SetInputData(self._data)

    def paint(self, colours: np.ndarray) -> None:
        """`colours` is bytes of RGB or RGBA: one row for each point, or one row for all."""
        if len(self.mesh.cells):
            rows = np.ascontiguousarray(np.broadcast_to(colours, (len(self.mesh.points), colours.shape[-1])))
            self._data.GetPointData().SetScalars(pv.convert_array(rows, deep=True))

    def fade_to(self, background: tuple[float, ...], cueing: float) -> None:
        if self._fog != (background, cueing):
            self._fog = (background, cueing)
            uniforms = self.actor.GetShaderProperty().GetFragmentCustomUniforms()
            uniforms.SetUniform3f("background", background)
            uniforms.SetUniformf("cueing", cueing)
