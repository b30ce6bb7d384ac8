"""Derives each person's head and MPEG-4 animation parameters from a track CSV, in two passes over it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from facestream.coding import face_animation
from facestream.coding.face_animation import JawMeasurement, NeutralJawEstimator
from facestream.errors import InputError
from facestream.formats.track_csv import read_csv
from facestream.formats.track_metadata import compute_frame_rate, read_metadata
from facestream.geometry import pairs_to_points
from facestream.head_model.camera import Camera
from facestream.head_model.fit import HeadFit, HeadFitter
from facestream.postprocessing.heads import HeadFittingStage, fit_face
from facestream.results import Face, FrameResult

_ASSUMED_FRAME_SIZE = (352, 288)  # without metadata; doubled until it contains the first face


@dataclass
class Person:
    """What the first pass finds out about one face id."""

    first_frame: int
    first_face: Face
    frame_count: int = 0
    last_fit: HeadFit | None = None  # which has the final identity
    neutral_frame: int | None = None
    neutral_face: Face | None = None  # in a neutral frame that the user selected
    neutrality_cost: float = math.inf
    jaw_estimator: NeutralJawEstimator = field(default_factory=NeutralJawEstimator)


class AnimationAnalysis:
    """Reads the CSV once to estimate each identity and neutral face. `iterate_frames` reads it again.

    `neutral_frame` replaces the automatic neutral face, and `face_id` keeps one person. Raises `InputError` if either
    selects no face.
    """

    def __init__(self, csv_path: Path, neutral_frame: int | None = None, face_id: int | None = None) -> None:
        self._path, self._neutral_frame, self._face_id = csv_path, neutral_frame, face_id
        self.metadata, self._assumed_size = read_metadata(csv_path), _ASSUMED_FRAME_SIZE
        self.people: dict[int, Person] = {}
        self.frame_count, times = 0, list[float]()
        for result in self._iterate_fitted_results(HeadFittingStage()):
            self.frame_count, times[1:] = self.frame_count + 1, [result.time]
            for face in result.faces:
                self._add_face(result.frame, face)
        self.frame_rate = compute_frame_rate(self.frame_count, times[-1] - times[0], self.metadata)
        if face_id is not None and not self.people:
            raise InputError(f"{csv_path}: has no face with `face_id` {face_id}")
        if neutral_frame is not None and not any(person.neutral_face for person in self.people.values()):
            raise InputError(f"{csv_path}: has no face in frame {neutral_frame}, which `neutral_frame` selects")

    def fit_single_frame(self, frame_index: int, face: Face) -> tuple[HeadFit, Camera]:
        """Fit one face that has landmarks, with its person's final identity."""
        camera = Camera.from_picture_size(*self._get_frame_size(frame_index), face.pixel_aspect)
        last_fit = self.people[face.id].last_fit
        return fit_face(HeadFitter(camera, identity=last_fit.identity if last_fit else None), face), camera

    def iterate_frames(self) -> Iterator[tuple[FrameResult, dict[int, dict[int, int]]]]:
        """Yield each frame, with the FAP values of its faces by face id and FAP number.

        A face without landmarks has FAPs 3, 15 and 50 only, and one that is not in the given neutral frame has none.
        """
        identities = {face_id: person.last_fit.identity for face_id, person in self.people.items() if person.last_fit}
        neutrals = {face_id: self._find_neutral(person) for face_id, person in self.people.items()}
        for result in self._iterate_fitted_results(HeadFittingStage(identities)):
            values = {}
            for face in result.faces:
                neutral, fit = neutrals[face.id], _get_fit(face)
                if isinstance(neutral, JawMeasurement):
                    values[face.id] = face_animation.compute_jaw_fap_values(_measure_jaw(face), neutral)
                elif fit and (neutral or self._neutral_frame is None):
                    fit = neutral if neutral and result.frame == self._neutral_frame else fit
                    values[face.id] = face_animation.compute_fap_values(fit, neutral)
            yield result, values

    def _iterate_fitted_results(self, stage: HeadFittingStage) -> Iterator[FrameResult]:
        for result in read_csv(self._path):
            result.faces = [face for face in result.faces if self._face_id in (None, face.id)]
            for face in result.faces:
                face.pixel_aspect = self.metadata.pixel_aspect if self.metadata else 1.0
                while not self.people and (face.contour.end_points() > self._assumed_size).any():
                    self._assumed_size = 2 * self._assumed_size[0], 2 * self._assumed_size[1]
            stage.fit_faces(result.faces, self._get_frame_size(result.frame))
            yield result

    def _get_frame_size(self, frame_index: int) -> tuple[int, int]:
        return self.metadata.get_frame_size(frame_index) if self.metadata else self._assumed_size

    def _add_face(self, frame_index: int, face: Face) -> None:
        person = self.people.get(face.id) or self.people.setdefault(face.id, Person(frame_index, face))
        person.frame_count += 1
        if fit := _get_fit(face):
            person.last_fit = fit
        if self._neutral_frame is not None:
            if frame_index == self._neutral_frame:
                person.neutral_frame, person.neutral_face = frame_index, face
        elif not fit:
            person.jaw_estimator.add_frame(frame_index, _measure_jaw(face), face.yaw, face.pitch)
        elif (cost := fit.expression @ fit.expression + fit.pose.yaw**2 + fit.pose.pitch**2) < person.neutrality_cost:
            person.neutral_frame, person.neutrality_cost = frame_index, float(cost)

    def _find_neutral(self, person: Person) -> HeadFit | JawMeasurement | None:
        """Return None for the fitted identity without expression, and for a person who is not in the given frame."""
        if self._neutral_frame is not None:
            if not (face := person.neutral_face):
                return None
            return self.fit_single_frame(self._neutral_frame, face)[0] if face.has_landmarks else _measure_jaw(face)
        if person.last_fit:
            return None
        person.neutral_frame, measurement = person.jaw_estimator.estimate_neutral()
        return measurement


def _get_fit(face: Face) -> HeadFit | None:
    return face.head.projection[0] if face.head and face.head.projection else None


def _measure_jaw(face: Face) -> JawMeasurement:
    points = np.append(face.key_points, pairs_to_points(face.contour.end_points())[0])
    points = points.real * face.pixel_aspect + 1j * points.imag
    return face_animation.measure_jaw(points[:-1], points[-1], face.yaw, face.pitch)
