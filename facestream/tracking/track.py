"""The state of one face across frames."""

import math

import numpy as np

from facestream.contour.estimator import ContourMethod
from facestream.detection.alignment import compute_transform_distance, fit_face_transform
from facestream.detection.head_pose import estimate_head_pose, load_pose_weights
from facestream.detection.landmarks import LandmarkPrediction, LandmarkPredictor, load_mean_shape
from facestream.geometry import Floats, Points, SimilarityTransform
from facestream.imaging.luma import LumaImage
from facestream.imaging.sampling import PackedImage
from facestream.jit.compiler import jit_kernel
from facestream.results import Face
from facestream.tracking import smoothing
from facestream.tracking.appearance import Appearance, compute_correlation, sample_appearance
from facestream.tracking.contour_track import ContourTrack
from facestream.tracking.search import is_measurable
from facestream.tracking.speech_motion import follow_profiles, sample_profiles
from facestream.tracking.track_predictor import TrackPredictor

MIN_TRACKING_SCORE = 0.3  # face probability below which the track is lost
MIN_ALIGNMENT_CORRELATION = 0.7  # from this correlation on, the head motion estimate is used
MIN_CONTINUOUS_CORRELATION = 0.85  # below it, the face changed abruptly, and may be another person's
APPEARANCE_CHANGE_THRESHOLD, LIP_CHANGE_THRESHOLD = 0.6, 0.35  # below both, the landmarks only follow the optical flow
MAX_PREDICTION_INTERVAL = 0.29  # seconds; the landmark network then runs on an unchanged face too
# A reference frame is due after the first interval, in seconds, if the identity is in doubt; after the second if the
# correlation with the last one is below MIN_REFERENCE_CORRELATION; and otherwise after the third.
DOUBTFUL_REFERENCE_INTERVAL, MIN_REFERENCE_INTERVAL, MAX_REFERENCE_INTERVAL = 0.19, 0.6, 3.0
MIN_REFERENCE_CORRELATION = 0.85
HALF_CONFIDENCE_ERROR = 0.053  # in face sizes

_LANDMARK_GROUPS = np.array([0, 6, 11, 17, 22, 27, 36, 48, 68])  # cheek, chin, cheek, brows, nose, eyes, lips
NO_ANCHORS = np.zeros(0, complex)


class Track:
    """A tracked face. For each frame, call `update_landmarks` and then `measure_face`.

    A *reference frame* is one in which the face looks new enough for its identity to be checked.

    Attributes
    ----------
    prediction : LandmarkPrediction
        The smoothed landmarks at `time`.
    reference_time : float
        The time of the last reference frame.
    has_jumped : bool
        Whether the landmarks changed abruptly in that frame.
    needs_reference : bool
        Set it to get reference frames at the highest rate.
    pose : tuple of float
        Yaw and pitch, in degrees.
    """

    def __init__(
        self, predictor: LandmarkPredictor, luma: LumaImage, prediction: LandmarkPrediction, time: float
    ) -> None:
        self.prediction, self.time = prediction, time
        self._predictor = TrackPredictor(predictor, luma, prediction, time)
        self._velocity = 0j  # in pixels per second
        self._contour = ContourTrack()
        self.has_jumped = self.needs_reference = False
        self._appearance_change = 0.0
        self.reference_time = time
        self._correct_landmarks(luma, prediction, interval=math.inf)

    @property
    def transform(self) -> SimilarityTransform:
        return self.prediction.transform

    def compute_reference_correlation(self) -> float:
        """Return the correlation of the face's current appearance with that in the last reference frame."""
        return compute_correlation(self._reference_intensities, self._appearance.intensities)

    def reset_contour(self) -> None:
        self._contour = ContourTrack()

    def update_landmarks(self, luma: LumaImage, time: float) -> bool:
        """Move the landmarks to a new frame. Return False, with the landmarks unchanged, if the face is lost."""
        origin, axis = self.prediction.transform
        extrapolated = SimilarityTransform(origin + self._velocity * min(time - self.time, 0.15), axis)
        aligned, correlation, self._appearance_change = self._appearance.align_to_image(luma, extrapolated)
        if correlation < MIN_ALIGNMENT_CORRELATION or compute_transform_distance(extrapolated, aligned) > 0.6:
            aligned = extrapolated
        elif (
            self._appearance_change < APPEARANCE_CHANGE_THRESHOLD
            and correlation >= MIN_CONTINUOUS_CORRELATION
            and time - self._prediction_time < MAX_PREDICTION_INTERVAL
        ):
            if not is_measurable(aligned, luma.geometry):
                return False
            landmarks, lip_change = self._propagate_landmarks(luma, aligned)
            if lip_change < LIP_CHANGE_THRESHOLD:
                self._advance_to_frame(landmarks, aligned, time)
                return True

        prediction = self._predictor.predict_landmarks(luma, aligned, time)
        if prediction.probability < MIN_TRACKING_SCORE or not is_measurable(prediction.transform, luma.geometry):
            return False
        if correlation < MIN_CONTINUOUS_CORRELATION:  # the motion may have been too fast for the alignment
            aligned, correlation, _ = self._appearance.align_to_image(luma, prediction.transform)
            if (
                correlation < MIN_ALIGNMENT_CORRELATION
                or compute_transform_distance(prediction.transform, aligned) > 0.2
            ):
                aligned = prediction.transform
        if correlation < MIN_CONTINUOUS_CORRELATION or self._predictor.has_jumped or self._is_reference_stale(time):
            self.reference_time, self.has_jumped = time, self._predictor.has_jumped
        self._advance_to_frame(self._propagate_landmarks(luma, aligned)[0], aligned, time)
        self._correct_landmarks(luma, prediction, time - self._prediction_time)
        return True

    def _is_reference_stale(self, time: float) -> bool:
        age = time - self.reference_time
        if self.needs_reference:
            return age >= DOUBTFUL_REFERENCE_INTERVAL
        return age >= MIN_REFERENCE_INTERVAL and (
            age >= MAX_REFERENCE_INTERVAL or self.compute_reference_correlation() < MIN_REFERENCE_CORRELATION
        )

    def _propagate_landmarks(self, luma: LumaImage, aligned: SimilarityTransform) -> tuple[Points, float]:
        """Return the landmarks moved with the head and the chin, and the lips' change."""
        (origin, axis), (landmarks, (old_origin, old_axis), _, _) = aligned, self.prediction
        self._has_changed |= self._appearance_change > smoothing.CHANGE_MIDPOINT
        return _move_landmarks(
            landmarks, old_origin, old_axis, origin, axis, luma.packed, self._profiles, self._has_changed
        )

    def _advance_to_frame(self, landmarks: Points, aligned: SimilarityTransform, time: float) -> None:
        _, previous, jaw_errors, probability = self.prediction
        elapsed, self.time = time - self.time, time
        self._velocity = (aligned.origin - previous.origin) / elapsed if elapsed > 0 else 0j
        self.prediction = LandmarkPrediction(landmarks, aligned, jaw_errors, probability)

    def _correct_landmarks(self, luma: LumaImage, prediction: LandmarkPrediction, interval: float) -> None:
        """Correct the propagated landmarks with a prediction, the first for `interval` seconds."""
        landmarks, self._prediction_time = self.prediction.landmarks, self.time
        noise = smoothing.estimate_noise(self._appearance_change) * self.prediction.transform.scale
        origin, axis, self.pose, intensities, self._profiles = _apply_correction(
            landmarks,
            prediction.landmarks,
            noise,
            smoothing.compute_min_gain(interval),
            load_mean_shape().pseudoinverse,
            load_pose_weights(),
            luma.packed,
        )
        self.prediction = LandmarkPrediction(landmarks, SimilarityTransform(origin, axis), *prediction[2:])
        self._appearance, self._has_changed = Appearance(intensities, abs(axis)), False
        if self.reference_time == self.time:
            self._reference_intensities = intensities

    def measure_face(self, face_id: int, luma: LumaImage, method: ContourMethod, anchors: Points = NO_ANCHORS) -> Face:
        """Return the face with its contour. `anchors`, if given, replace the predicted eyes and mouth."""
        prediction, track, pixel_aspect = self.prediction, self._contour, luma.geometry.display_pixel_aspect
        contour, key_points, landmarks = track.follow_landmarks(prediction, anchors, pixel_aspect)
        if (
            track.is_estimate_due(prediction, self.time, self._prediction_time == self.time)
            or not method.follows_landmarks
            or len(anchors)
        ):
            noise = smoothing.estimate_noise(self._appearance_change)
            contour = track.estimate_contour(luma, prediction, self.time, method, contour, noise)
        confidence = prediction.probability / (1 + (track.expected_error / HALF_CONFIDENCE_ERROR) ** 3)
        axis = contour.frame.axes.axis
        roll = math.degrees(math.atan2(axis.imag, axis.real * pixel_aspect))
        return Face(
            face_id, track.status, confidence, contour, *self.pose, roll, track.evaluation_count, key_points, landmarks
        )


@jit_kernel
def _move_landmarks(
    landmarks: Points,
    old_origin: complex,
    old_axis: complex,
    origin: complex,
    axis: complex,
    packed_image: PackedImage,
    profiles: Floats,
    follows_profiles: bool,
) -> tuple[Points, float]:
    moved = np.empty(len(landmarks), np.complex128)
    relative_axis = axis * old_axis.conjugate() * (1 / (old_axis.real**2 + old_axis.imag**2))
    for i in range(len(landmarks)):
        moved[i] = origin + relative_axis * (landmarks[i] - old_origin)
    return moved, follow_profiles(packed_image, moved, axis, profiles) if follows_profiles else 0.0


@jit_kernel
def _apply_correction(
    landmarks: Points,
    measured: Points,
    noise: float,
    gain: float,
    pseudoinverse: Points,
    pose_weights: Floats,
    packed_image: PackedImage,
) -> tuple[complex, complex, tuple[float, float], Floats, Floats]:
    """Move `landmarks` in place towards `measured`. Return the new origin, axis, pose, appearance and profiles."""
    smoothing.smooth_points(landmarks, measured, _LANDMARK_GROUPS, noise, gain)
    origin, axis = fit_face_transform(landmarks, pseudoinverse)
    intensities = sample_appearance(packed_image, origin, axis, abs(axis))
    pose = estimate_head_pose(landmarks, origin, axis, pose_weights)
    return origin, axis, pose, intensities, sample_profiles(packed_image, landmarks, axis)
