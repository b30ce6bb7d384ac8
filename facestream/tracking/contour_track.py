"""The contour of one face across frames."""

import math

import numpy as np

from facestream.contour.estimator import ContourMethod
from facestream.contour.model import FaceFrame, compute_face_frame, end_points_to_parameters, parameters_to_end_points
from facestream.detection import ibug
from facestream.detection.landmarks import LandmarkPrediction
from facestream.geometry import Floats, Points, SimilarityTransform
from facestream.imaging.luma import LumaImage
from facestream.jit.compiler import jit_kernel
from facestream.results import Contour, Status
from facestream.tracking import smoothing

# Between estimates, the contour follows the landmarks. The next is due after this time in seconds, or this mean
# displacement of the jaw's landmarks in face sizes.
MAX_ESTIMATE_INTERVAL, MAX_JAW_CHANGE = 0.29, 0.02
MIN_RELATIVE_FIT_SCORE = 0.6  # fraction of the mean fit score below which a cold start is run
AVERAGING_TIME = 1.0  # seconds; time constant of the mean fit score

_JAW_INDICES = np.arange(3, 14)
_FOLLOWED_LANDMARKS = (8, 4, 12, 0, 16)  # the nearest to each of the end points a to e
_END_POINT_GROUPS = np.arange(6)


class ContourTrack:
    """Estimates a contour, from a warm start where it can, and smooths it.

    Attributes
    ----------
    status : {"detected", "tracked"}
    evaluation_count : int
        Of the objective function, in the last frame.
    expected_error : float
        In face sizes.
    """

    def __init__(self) -> None:
        self.status: Status = "detected"
        self.evaluation_count, self.expected_error = 0, 0.0
        self._offsets = np.zeros(5, np.complex128)  # of the end points from _FOLLOWED_LANDMARKS, in face sizes
        self._estimated: LandmarkPrediction | None = None  # the landmarks of the last estimate
        self._estimate_time, self._mean_fit_score = -math.inf, 0.0

    def is_estimate_due(self, prediction: LandmarkPrediction, time: float, has_new_shape: bool) -> bool:
        """Return whether following `prediction` no longer suffices. Without `has_new_shape`, only the head moved."""
        return not self._estimated or (
            has_new_shape
            and (
                time - self._estimate_time >= MAX_ESTIMATE_INTERVAL
                or prediction.compute_shape_change(self._estimated, _JAW_INDICES) > MAX_JAW_CHANGE
            )
        )

    def follow_landmarks(
        self, prediction: LandmarkPrediction, anchors: Points, pixel_aspect: float
    ) -> tuple[Contour, Points, Points]:
        """Return the contour, the key points and the landmarks in display pixels. `anchors` replace eyes and mouth."""
        landmarks, key_points, parameters, origin, axis, eye_distance, eye_mouth_distance = _convert_to_display(
            prediction.landmarks, prediction.transform.axis, self._offsets, anchors, pixel_aspect
        )
        self.status, self.evaluation_count = "tracked", 0
        face_frame = FaceFrame(SimilarityTransform(origin, axis), eye_distance, eye_mouth_distance)
        return Contour(face_frame, parameters), key_points, landmarks

    def estimate_contour(
        self,
        luma: LumaImage,
        prediction: LandmarkPrediction,
        time: float,
        method: ContourMethod,
        followed: Contour,
        noise: float,
    ) -> Contour:
        """Correct the result of `follow_landmarks`. A poor fit gets a cold start. `noise` is in face sizes."""
        face_frame, elapsed = followed.frame, time - self._estimate_time
        warm_start = followed.parameters if self._estimated else None
        estimate = method.estimate_contour(luma, prediction, face_frame, warm_start)
        self.status, self.evaluation_count = "detected" if warm_start is None else "tracked", estimate.evaluations
        if estimate.fit_score < MIN_RELATIVE_FIT_SCORE * self._mean_fit_score:
            estimate = method.estimate_contour(luma, prediction, face_frame, None)
            self.status, self.evaluation_count = "detected", self.evaluation_count + estimate.evaluations
        update_rate = min(elapsed / AVERAGING_TIME, 1.0) if self.status == "tracked" else 1.0
        self._mean_fit_score += update_rate * (estimate.fit_score - self._mean_fit_score)
        self._estimated, self._estimate_time, self.expected_error = prediction, time, estimate.expected_error
        parameters = _smooth_offsets(
            self._offsets,
            prediction.landmarks,
            prediction.transform.axis,
            estimate.parameters,
            face_frame.cheek_v,
            *face_frame.axes,
            luma.geometry.display_pixel_aspect,
            noise,
            smoothing.compute_min_gain(elapsed),
        )
        return Contour(face_frame, parameters)


@jit_kernel
def _scale_x(points: Points, factor: float) -> Points:
    scaled = np.empty(len(points), np.complex128)
    for i in range(len(points)):
        scaled[i] = complex(points[i].real * factor, points[i].imag)
    return scaled


@jit_kernel
def _compute_end_points(landmarks: Points, face_axis: complex, offsets: Points, pixel_aspect: float) -> Points:
    """Return the end points in display pixels."""
    end_points = np.empty(5, np.complex128)
    for i in range(5):
        point = landmarks[_FOLLOWED_LANDMARKS[i]] + face_axis * offsets[i]
        end_points[i] = complex(point.real / pixel_aspect, point.imag)
    return end_points


@jit_kernel
def _convert_to_display(
    landmarks: Points, face_axis: complex, offsets: Points, anchors: Points, pixel_aspect: float
) -> tuple[Points, Points, Floats, complex, complex, float, float]:
    """Return, in display pixels, the landmarks, the key points, the contour's parameters and its face frame."""
    key_points = ibug.compute_key_points(landmarks)
    ibug.estimate_hidden_eye(key_points, landmarks, face_axis)
    key_points = _scale_x(key_points, 1 / pixel_aspect)
    for i in range(len(anchors)):
        key_points[i] = anchors[i]
    origin, axis, eye_distance, eye_mouth_distance = compute_face_frame(key_points)
    parameters = end_points_to_parameters(
        _compute_end_points(landmarks, face_axis, offsets, pixel_aspect), origin, axis
    )
    return _scale_x(landmarks, 1 / pixel_aspect), key_points, parameters, origin, axis, eye_distance, eye_mouth_distance


@jit_kernel
def _smooth_offsets(
    offsets: Points,
    landmarks: Points,
    face_axis: complex,
    measured: Floats,
    cheek_v: float,
    origin: complex,
    axis: complex,
    pixel_aspect: float,
    noise: float,
    gain: float,
) -> Floats:
    """Smooth `offsets`, in place, towards those of the `measured` parameters. Return the smoothed parameters."""
    measured_offsets = _scale_x(parameters_to_end_points(measured, cheek_v, origin, axis), pixel_aspect)
    inverse_axis = face_axis.conjugate() * (1 / (face_axis.real**2 + face_axis.imag**2))
    for i in range(5):
        measured_offsets[i] = (measured_offsets[i] - landmarks[_FOLLOWED_LANDMARKS[i]]) * inverse_axis
    smoothing.smooth_points(offsets, measured_offsets, _END_POINT_GROUPS, noise, gain)
    return end_points_to_parameters(_compute_end_points(landmarks, face_axis, offsets, pixel_aspect), origin, axis)
