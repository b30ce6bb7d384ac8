"""Predicts one face's landmarks in frame after frame, with the wide network's accuracy at the narrow one's cost."""

import math

import numpy as np

from facestream.detection.ibug import JAW_POINT_COUNT, LANDMARK_COUNT, LOWER_EDGES, UPPER_EDGES
from facestream.detection.landmarks import LandmarkPrediction, LandmarkPredictor
from facestream.geometry import SimilarityTransform
from facestream.imaging.luma import LumaImage

MIN_NARROW_PROBABILITY = 0.7  # below it, the wide network's prediction is used
# A calibration is due after the second interval, in seconds, or after the first if the shape has changed.
MIN_CALIBRATION_INTERVAL, MAX_CALIBRATION_INTERVAL = 1.0, 4.0
MAX_CALIBRATED_SHAPE_CHANGE = 0.05  # in face sizes
# A jump is a change from one prediction to the next of more than this, in face sizes, and of more than this multiple of
# the change before: a fast turn builds up over frames.
MAX_CONTINUOUS_SHAPE_CHANGE, MAX_CHANGE_RATIO = 0.04, 2.5
MAX_OFFSET = 0.1  # in face sizes; a larger mean difference is no bias, but a failure of one network
CALIBRATION_GAIN = 0.6  # the weight of a new calibration against the earlier ones, unless the face has jumped

_RIGID_LANDMARKS = np.r_[0:4, 13:37, 39:43, 45:48]  # those that neither speech nor a blink moves


class TrackPredictor:
    """The narrow network, calibrated: its difference from the wide one is measured now and then, and added to it.

    Attributes
    ----------
    has_jumped : bool
        Whether the shape changed abruptly in the last prediction.
    """

    def __init__(
        self, predictor: LandmarkPredictor, luma: LumaImage, prediction: LandmarkPrediction, time: float
    ) -> None:
        self._narrow, self._wide, self.has_jumped = predictor.narrow, predictor.wide, False
        self._offsets, self._error_ratios = np.zeros(LANDMARK_COUNT, complex), np.ones(JAW_POINT_COUNT)
        self._previous = self._narrow.predict_landmarks(luma, prediction.transform)
        self._previous_change = 0.0
        self._calibrate_offsets(prediction, time, gain=1.0)

    def predict_landmarks(self, luma: LumaImage, transform: SimilarityTransform, time: float) -> LandmarkPrediction:
        """Return the face at about `transform`. The result's transform is approximate."""
        narrow = self._narrow.refine_landmarks(luma, transform)
        change = narrow.compute_shape_change(self._previous, _RIGID_LANDMARKS)
        self.has_jumped = change > max(MAX_CONTINUOUS_SHAPE_CHANGE, MAX_CHANGE_RATIO * self._previous_change)
        self._previous, self._previous_change, probability = narrow, change, narrow.probability
        if probability < MIN_NARROW_PROBABILITY:
            self._calibration_time = -math.inf
            return self._wide.refine_landmarks(luma, transform)
        if self.has_jumped or self._is_calibration_due(time):
            wide = self._wide.predict_landmarks(luma, narrow.transform)
            self._calibrate_offsets(wide, time, gain=1.0 if self.has_jumped else CALIBRATION_GAIN)
            probability = wide.probability
        landmarks = narrow.landmarks + self._offsets * narrow.transform.axis
        return LandmarkPrediction(landmarks, narrow.transform, narrow.jaw_errors * self._error_ratios, probability)

    def _is_calibration_due(self, time: float) -> bool:
        age = time - self._calibration_time
        return age >= MIN_CALIBRATION_INTERVAL and (
            age >= MAX_CALIBRATION_INTERVAL
            or self._previous.compute_shape_change(self._calibrated, _RIGID_LANDMARKS) > MAX_CALIBRATED_SHAPE_CHANGE
        )

    def _calibrate_offsets(self, wide: LandmarkPrediction, time: float, gain: float) -> None:
        """Move the offsets towards the difference between `wide` and the last narrow prediction."""
        narrow = self._previous
        self._calibrated: LandmarkPrediction = narrow
        self._calibration_time = time
        offsets = (wide.landmarks - narrow.landmarks) / narrow.transform.axis
        if abs(offsets).mean() > MAX_OFFSET:
            self._offsets[:], self._error_ratios[:] = 0, 1
            return
        # An offset that was measured on open eyelids or lips must not keep them from closing.
        offsets[UPPER_EDGES] = offsets[LOWER_EDGES] = 0.5 * (offsets[UPPER_EDGES] + offsets[LOWER_EDGES])
        self._offsets += gain * (offsets - self._offsets)
        self._error_ratios += gain * (wide.jaw_errors / narrow.jaw_errors - self._error_ratios)
