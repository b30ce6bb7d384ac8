"""Writes the files of `facestream parameters`: the MPEG-4 CSV, the FAP file and the adapted mesh."""

import re
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from facestream.app.animation import AnimationAnalysis, Person
from facestream.app.reference import open_reference, require_landmarks
from facestream.coding import mpeg4
from facestream.config import DecodeOptions
from facestream.errors import InputError
from facestream.formats.fap import format_fap_lines
from facestream.formats.obj import TextureMapping, format_material, format_obj_lines
from facestream.formats.track_metadata import get_metadata_path
from facestream.head_model.mesh import project_mesh
from facestream.head_model.model import load_head_model
from facestream.output.atomic import AtomicOutput, translate_write_errors, validate_output_paths


@dataclass(frozen=True)
class ExportOptions:
    """The requested files. `reference` is the image or video that textures the mesh."""

    mpeg4_path: Path | None = None
    fap_path: Path | None = None
    mesh_path: Path | None = None
    reference: str | None = None
    neutral_frame: int | None = None
    face_id: int | None = None

    def list_texture_paths(self) -> list[Path]:
        """Return the mesh's material and image, if it is textured. OBJ readers split file names at spaces."""
        if not (self.mesh_path and self.reference):
            return []
        stem = re.sub(r"[\s#]", "_", self.mesh_path.stem)
        return [self.mesh_path.parent / f"{stem}{suffix}" for suffix in (".mtl", ".texture.png")]

    def list_paths(self) -> list[Path]:
        return [*filter(None, (self.mpeg4_path, self.fap_path, self.mesh_path)), *self.list_texture_paths()]


def export_parameters(
    csv_path: Path, options: ExportOptions, decode_options: DecodeOptions, overwrite: bool
) -> str | None:
    """Write the files of `options`. Return a notice if the FAP file or the mesh holds one of several people."""
    inputs = filter(None, [csv_path, get_metadata_path(csv_path), options.reference])
    validate_output_paths(options.list_paths(), inputs, overwrite)
    analysis = AnimationAnalysis(csv_path, options.neutral_frame, options.face_id)
    contents: dict[Path, Iterator[str] | bytes] = {}
    notice = None
    if options.mpeg4_path:
        contents[options.mpeg4_path] = _format_mpeg4_lines(analysis)
    if options.fap_path or options.mesh_path:
        person = max(analysis.people.values(), key=lambda person: person.frame_count, default=None)
        require_landmarks(csv_path, person.first_face if person else None)
        assert person
        face_id = person.first_face.id
        if len(analysis.people) > 1:
            notice = (
                f"{csv_path}: has {len(analysis.people)} faces; wrote face {face_id}, and `face_id` selects another"
            )
        if options.fap_path:
            if options.neutral_frame is not None and not person.neutral_face:
                raise InputError(f"{csv_path}: face {face_id} is not in `neutral_frame` {options.neutral_frame}")
            contents[options.fap_path] = format_fap_lines(
                (values.get(face_id, {}) for _, values in analysis.iterate_frames()),
                name=csv_path.stem,
                frame_rate=float(analysis.frame_rate),
                frame_count=analysis.frame_count,
            )
        if options.mesh_path:
            contents |= _build_mesh_files(csv_path, analysis, person, options, decode_options)
    with ExitStack() as stack:
        for path, content in contents.items():
            file = stack.enter_context(AtomicOutput(path).open_transaction())
            with translate_write_errors(path):
                file.buffer.write(content) if isinstance(content, bytes) else file.writelines(content)
    return notice


def _format_mpeg4_lines(analysis: AnimationAnalysis) -> Iterator[str]:
    yield mpeg4.CSV_HEADER
    for result, values in analysis.iterate_frames():
        for face in result.faces:
            yield mpeg4.format_row(result, face, analysis.people[face.id].neutral_frame, values.get(face.id, {}))


def _build_mesh_files(
    csv_path: Path, analysis: AnimationAnalysis, person: Person, options: ExportOptions, decode_options: DecodeOptions
) -> dict[Path, bytes]:
    """Return the person's neutral mesh, textured by projecting it into their first frame."""
    assert options.mesh_path
    fit, camera = analysis.fit_single_frame(person.first_frame, person.first_face)
    files, texture, model = {}, None, load_head_model()
    if options.reference:
        material_path, image_path = options.list_texture_paths()
        with open_reference(
            options.reference, decode_options, csv_path, person.first_frame, person.first_face, analysis.frame_rate
        ) as (_, frame):
            image = frame.convert_to_array()
        texture = TextureMapping(material_path.name, project_mesh(fit, camera), image.shape[1], image.shape[0])
        files[material_path] = format_material(image_path.name).encode(errors="replace")
        files[image_path] = cv2.imencode(".png", image)[1].tobytes()
    vertices = model.compute_vertices(fit.identity, np.zeros_like(fit.expression))
    lines = format_obj_lines(vertices, model.triangles, texture)
    return files | {options.mesh_path: "".join(lines).encode(errors="replace")}
