"""Draws the fitted head as a wireframe."""

from facestream.geometry import points_to_pairs
from facestream.head_model.camera import Camera
from facestream.head_model.fit import HeadFitter
from facestream.head_model.mesh import project_mesh, select_front_edges
from facestream.postprocessing.heads import fit_face
from facestream.render.canvas import Canvas, Colour
from facestream.results import Face


def draw_mesh(canvas: Canvas, face: Face, colour: Colour, scale: tuple[float, float]) -> None:
    """Draw the head of `face`, which must have landmarks. Without a fitted head, fit this frame alone."""
    if face.head and face.head.projection:
        fit, camera = face.head.projection
    else:
        width, height = round(canvas.width / abs(scale[0])), round(canvas.height / scale[1])
        camera = Camera.from_picture_size(width, height, face.pixel_aspect)
        fit = fit_face(HeadFitter(camera), face)
    vertices = project_mesh(fit, camera)
    canvas.draw_segments(
        canvas.transform_points(points_to_pairs(vertices), scale)[select_front_edges(vertices)], colour, 0.45
    )
