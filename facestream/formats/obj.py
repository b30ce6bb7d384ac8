"""Writes a head mesh as Wavefront OBJ, with an optional material that names its texture."""

from collections.abc import Iterator
from typing import NamedTuple

from facestream.geometry import Floats, Points
from facestream.head_model.model import Indices

_MATERIAL_NAME = "face"


class TextureMapping(NamedTuple):
    """Where each vertex lies in the texture image."""

    material_file_name: str  # relative to the OBJ file; most readers split it at spaces
    points: Points  # in pixels
    width: int
    height: int


def format_obj_lines(vertices: Floats, triangles: Indices, texture: TextureMapping | None = None) -> Iterator[str]:
    """Yield the lines of a mesh given in head coordinates. The file has y up and z forward, in millimetres."""
    if texture:
        yield f"mtllib {texture.material_file_name}\n"
        yield f"usemtl {_MATERIAL_NAME}\n"
    yield from (f"v {x:.2f} {-y:.2f} {-z:.2f}\n" for x, y, z in vertices.tolist())
    if texture:
        u, v = (texture.points.real + 0.5) / texture.width, 1 - (texture.points.imag + 0.5) / texture.height
        yield from (f"vt {pair[0]:.5f} {pair[1]:.5f}\n" for pair in zip(u.clip(0, 1), v.clip(0, 1), strict=True))
    for corners in (triangles + 1).tolist():
        yield f"f {' '.join(f'{index}/{index}' if texture else str(index) for index in corners)}\n"


def format_material(image_file_name: str) -> str:
    """Return the MTL file that a textured mesh refers to."""
    return f"newmtl {_MATERIAL_NAME}\nKd 1 1 1\nKs 0 0 0\nmap_Kd {image_file_name}\n"
