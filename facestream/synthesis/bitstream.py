"""Quantises and entropy-codes the landmarks of the reference's faces. docs/synthesis.md describes the syntax."""

from collections.abc import Iterable, Iterator
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from facestream.geometry import Points
from facestream.head_model.model import LANDMARK_COUNT, Indices
from facestream.synthesis.arithmetic import BinaryCoder, BinaryDecoder, BinaryEncoder
from facestream.synthesis.control_mesh import build_control_mesh, fit_mean_face
from facestream.synthesis.motion import FaceMotion

MIN_STEP, MAX_STEP = 0.01, 1000.0
COMPONENT_COUNT = 48
_STEP_UNIT, _AXIS_UNIT = 1e-3, 1 / 256
_REFERENCE_STEP_RATIO = 0.5  # of the reference landmarks' quantiser step to that of the components
_MAX_REFERENCE_STEP_MM = 2.0
_ROUNDING_OFFSET = 0.3  # below one half, it widens the dead zone
_ACTIVITY_DECAY, _ACTIVITY_THRESHOLDS = 0.9, np.array([0.02, 0.08, 0.2, 0.5, 1.2, 3.0])


class DecodedStream(NamedTuple):
    """All that synthesis needs besides the reference frame."""

    frame_rate: Fraction
    reference_landmarks: Points  # shape (face_count, 68)
    frames: Iterator[Points]  # each of the same shape; decoded lazily


def encode_landmarks(
    reference_landmarks: Points, frames: Iterable[Points], *, step: float, frame_rate: Fraction
) -> bytes:
    """Return the bitstream of `frames`, each of which has the shape (face_count, 68) of `reference_landmarks`.

    `step` is the quantiser's step in pixels, for the coefficients of an orthonormal transform of the 68 displacements.
    The transform is known to the decoder. Each frame is coded without look-ahead.

    Raises
    ------
    ValueError
        If `step` is not between `MIN_STEP` and `MAX_STEP`.
    """
    if not MIN_STEP <= step <= MAX_STEP:
        raise ValueError(f"step must be between {MIN_STEP:g} and {MAX_STEP:g} px, got {step:g}")
    encoder, step_level = BinaryEncoder(), round(step / _STEP_UNIT)
    for value in (frame_rate.numerator, frame_rate.denominator, step_level, len(reference_landmarks)):
        encoder.code_integer("header", value)
    face_coders = [_FaceCoder(encoder, step_level * _STEP_UNIT, landmarks) for landmarks in reference_landmarks]
    for faces in frames:
        encoder.code_bit("has_frame", True)
        for face_coder, displacements in zip(face_coders, faces - reference_landmarks, strict=True):
            face_coder.code_frame(displacements)
    encoder.code_bit("has_frame", False)
    return encoder.finish_stream()


def decode_landmarks(bitstream: bytes) -> DecodedStream:
    """Decode what `encode_landmarks` returned. A truncated stream raises ValueError, at once or during `frames`."""
    decoder = BinaryDecoder(bitstream)
    numerator, denominator, step_level, face_count = (decoder.code_integer("header") for _ in range(4))
    if min(numerator, denominator, step_level, face_count) < 1:
        raise ValueError("the bitstream's frame rate, step and face count must be positive")
    face_coders = [_FaceCoder(decoder, step_level * _STEP_UNIT) for _ in range(face_count)]

    def decode_frames() -> Iterator[Points]:
        while decoder.code_bit("has_frame"):
            yield np.array([face_coder.code_frame() for face_coder in face_coders])

    reference_landmarks = np.array([face_coder.reference_landmarks for face_coder in face_coders])
    return DecodedStream(Fraction(numerator, denominator), reference_landmarks, decode_frames())


def compute_bit_rate(bitstream: bytes, frame_count: int, frame_rate: Fraction) -> float:
    """Return the rate in kbit/s."""
    return float(8 * len(bitstream) * frame_rate / frame_count / 1000)


class _FaceCoder:
    """The syntax of one face in both directions. The encoder passes the values, and the decoder omits them."""

    def __init__(self, coder: BinaryCoder, step: float, reference_landmarks: Points | None = None) -> None:
        self._coder, self._step = coder, step
        self.reference_landmarks = self._code_reference(reference_landmarks)
        self._basis = FaceMotion(self.reference_landmarks).compute_basis(COMPONENT_COUNT).view(float)
        self._levels = np.zeros(COMPONENT_COUNT, np.int64)
        self._activity = 2 / np.arange(1, COMPONENT_COUNT + 1) ** 1.2

    def code_frame(self, displacements: Points | None = None) -> Points:
        """Code the change of each component since the previous frame. Returns the decoded landmarks."""
        changes = np.zeros(COMPONENT_COUNT, np.int64)
        if displacements is not None:
            errors = self._basis @ displacements.view(float) / self._step - self._levels
            changes = np.trunc(errors + np.copysign(_ROUNDING_OFFSET, errors)).astype(np.int64)
        if self._coder.code_bit("has_changes", bool(changes.any())):
            changes = self._code_integers(np.searchsorted(_ACTIVITY_THRESHOLDS, self._activity).tolist(), changes)
            self._levels += changes
            self._activity += (1 - _ACTIVITY_DECAY) * (abs(changes) - self._activity)
        return self.reference_landmarks + (self._step * self._levels @ self._basis).view(np.complex128)

    def _code_reference(self, landmarks: Points | None) -> Points:
        """Code a similarity of the mean face, then each landmark's deviation less that of the previous landmark."""
        origin, axis = (0j, 0j) if landmarks is None else fit_mean_face(landmarks)
        origin = complex(self._code_points("origin", np.array([origin]))[0])
        axis = complex(self._code_points("axis", np.array([axis / _AXIS_UNIT]))[0]) * _AXIS_UNIT
        predicted = origin + axis * build_control_mesh().nodes[:LANDMARK_COUNT]
        step = min(_REFERENCE_STEP_RATIO * self._step, _MAX_REFERENCE_STEP_MM * abs(axis))
        levels = np.zeros(LANDMARK_COUNT, complex) if landmarks is None else np.rint((landmarks - predicted) / step)
        return predicted + step * np.cumsum(self._code_points("reference", np.diff(levels, prepend=0)))

    def _code_points(self, context: str, points: Points) -> Points:
        levels = self._code_integers([context] * 2 * len(points), np.rint(points.view(float)).astype(np.int64))
        return levels.astype(float).view(np.complex128)

    def _code_integers(self, contexts: Iterable[int | str], values: Indices) -> Indices:
        return np.array(list(map(self._coder.code_integer, contexts, values.tolist())))
