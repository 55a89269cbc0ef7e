"""The 3D view: meshes built with numpy, drawn with VTK."""
