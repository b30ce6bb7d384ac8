"""Detects the faces of a photo for skin analysis."""

from facestream.config import DEFAULT_METHOD, MIN_SKIN_EYE_DISTANCE
from facestream.detection.landmarks import LandmarkPredictor
from facestream.geometry import Pixels
from facestream.imaging.arrays import convert_to_grey
from facestream.imaging.luma import LumaImage
from facestream.results import Face
from facestream.tracking.search import FaceCollector, FaceSearch
from facestream.tracking.track import Track
from facestream.tracking.tracker import CONTOUR_METHODS, Tracker

# Below the tracker's threshold, which rejects a face whose jaw is under a beard or a mask, or out of frame.
_MIN_PLAUSIBILITY = -2.0


def detect_photo_faces(image: Pixels, max_faces: int) -> list[Face]:
    """Return the `max_faces` largest faces in a BGR photo, or else one large face at a lower threshold."""
    if faces := Tracker(max_faces=max_faces).update(image):
        return faces
    luma, predictor = LumaImage(convert_to_grey(image, False)), LandmarkPredictor()
    collector = FaceCollector(predictor, luma, (), MIN_SKIN_EYE_DISTANCE, _MIN_PLAUSIBILITY)
    FaceSearch(luma.geometry).scan_all_tiles(collector, 1)
    if not collector.new_faces:
        return []
    prediction = max(collector.new_faces, key=lambda face: face.transform.scale)
    return [Track(predictor, luma, prediction, 0.0).measure_face(0, luma, CONTOUR_METHODS[DEFAULT_METHOD])]
