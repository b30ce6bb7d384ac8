"""The entry points of skin analysis: selects the faces or the close-up to measure, and validates the input."""

from collections.abc import Sequence
from dataclasses import replace

import cv2

from facestream.config import DEFAULT_SENSITIVITY, MIN_SKIN_EYE_DISTANCE, SkinMethod, SkinOptions
from facestream.detection.alignment import compute_transform_distance
from facestream.detection.landmarks import LandmarkPredictor, load_mean_shape
from facestream.geometry import Pixels, pairs_to_points
from facestream.imaging.arrays import convert_to_bgr
from facestream.imaging.luma import DisplayGeometry, LumaImage
from facestream.results import Face
from facestream.results.skin import Skin
from facestream.skin.measurement import create_empty_result, measure_patch
from facestream.skin.photo_faces import detect_photo_faces
from facestream.skin.regions import align_close_up, align_face, exclude_non_skin, fit_face_transform

_MIN_CLOSE_UP_SIZE = 16  # pixels on the shorter side
_MIN_CLOSE_UP_SKIN_FRACTION = 0.15  # of a photo without a detected face, in one connected area
_CERTAIN_SKIN_PROBABILITY = 0.65  # of the skin network, in that area
_MIN_RELATIVE_PROBABILITY = 0.2  # of the landmark network at a face that the caller passes, over its confidence
_MAX_FACE_DISPLACEMENT = 0.35  # in eye distances, from there to the face in the image


def analyse_skin(
    image: Pixels,
    face: Face | None = None,
    *,
    close_up: bool = False,
    wrinkles: bool = True,
    acne: bool = True,
    method: SkinMethod = "default",
    sensitivity: float = DEFAULT_SENSITIVITY,
    rgb: bool = False,
) -> Skin:
    """Find wrinkles and acne on a face or on a close-up of skin.

    The result is a measurement, not a diagnosis. It is deterministic.

    Parameters
    ----------
    image : ndarray of uint8, shape (height, width, 3) or (height, width)
        A BGR or greyscale image, as for `Tracker.update`.
    face : Face, optional
        A face that a `Tracker` found in `image`. By default the largest face is analysed, and an image without
        one is a close-up.
    close_up : bool
        Treat all of `image` as skin, without searching for a face.
    wrinkles, acne : bool
        Which analyses to run.
    method : {"default", "paper"}
        "default" uses the bundled networks, and "paper" the published methods.
    sensitivity : float
        From 0 to 1. A higher value gives more detections and more false positives.
        It has no effect on acne with ``method="paper"``.
    rgb : bool
        Whether the channel order of `image` is RGB.

    Returns
    -------
    Skin
        Points are in pixels of `image`. Lengths are in eye distances and areas in squared eye distances;
        for a close-up, they are in pixels and square pixels. A face with an eye distance under 80 pixels,
        or a close-up with a side under 16 pixels, has the status "too_small".

    Raises
    ------
    TypeError
        If `image` is not an array of uint8, or `face` is not one `Face`.
    ValueError
        If `image` has another shape; `face` has no landmarks, is not in `image`, or is passed with `close_up`;
        `method` is unknown; or `sensitivity` is out of range.

    Examples
    --------
    >>> analyse_skin(image).regions["forehead"].wrinkle_length
    """
    image, options = convert_to_bgr(image, rgb), SkinOptions(wrinkles, acne, method, sensitivity)
    if face is not None:
        _validate_face(image, face, close_up)
    elif not close_up:
        face = next(iter(detect_photo_faces(image, 1)), None)
    return analyse_image(image, face, options)


def _validate_face(image: Pixels, face: object, close_up: bool) -> None:
    if not isinstance(face, Face):
        hint = "; call analyse_skin once for each face" if isinstance(face, Sequence) else ""
        raise TypeError(f"face must be one Face, got {type(face).__name__}{hint}")
    if close_up:
        raise ValueError("face must be None if close_up is True")
    if not face.has_landmarks:
        raise ValueError(f"face (id={face.id}) was read from a CSV and has no landmarks; pass a face from a Tracker")
    transform = load_mean_shape().fit_transform(pairs_to_points(face.landmarks))
    prediction = LandmarkPredictor().narrow.refine_landmarks(LumaImage(image), transform)
    displacement = compute_transform_distance(transform, prediction.transform)
    if prediction.probability < _MIN_RELATIVE_PROBABILITY * face.confidence or displacement > _MAX_FACE_DISPLACEMENT:
        raise ValueError(
            f"image ({image.shape[1]}x{image.shape[0]}) shows no face at the position of face (id={face.id}); "
            "pass the image in which it was found, at the same size"
        )


def analyse_photo_faces(image: Pixels, options: SkinOptions, max_faces: int | None) -> list[Skin]:
    """Return a result for each of the `max_faces` largest faces in a BGR photo, or for a close-up if it is None.

    Without a face, acne is analysed on the visible facial skin, as a close-up. The status is otherwise "no_face".
    """
    if max_faces is None:
        return [analyse_image(image, None, options)]
    if faces := detect_photo_faces(image, max_faces):
        return [analyse_image(image, face, options) for face in faces]
    geometry = DisplayGeometry(image.shape[1], image.shape[0])
    if min(image.shape[:2]) >= 2 * MIN_SKIN_EYE_DISTANCE:
        aligned = align_close_up(image)
        certain_skin = exclude_non_skin(aligned, _CERTAIN_SKIN_PROBABILITY).regions
        areas = cv2.connectedComponentsWithStats(certain_skin)[2][1:, cv2.CC_STAT_AREA]
        if areas.max(initial=0) >= _MIN_CLOSE_UP_SKIN_FRACTION * aligned.regions.size:
            skin = measure_patch(exclude_non_skin(aligned), None, replace(options, wrinkles=False), geometry)
            return [replace(skin, wrinkle_status="no_face" if options.wrinkles else "not_run")]
    return [replace(create_empty_result("no_face", options), image_size=geometry.display_size)]


def analyse_image(image: Pixels, face: Face | None, options: SkinOptions) -> Skin:
    """Analyse `face` in a BGR image with square pixels, or all of the image as a close-up if `face` is None."""
    geometry = DisplayGeometry(image.shape[1], image.shape[0])
    if face is None:
        if min(image.shape[:2]) < _MIN_CLOSE_UP_SIZE:
            return create_empty_result("too_small", options)
        return measure_patch(align_close_up(image), None, options, geometry)
    if (eye_distance := fit_face_transform(face, geometry).scale) < MIN_SKIN_EYE_DISTANCE:
        return create_empty_result("too_small", options, eye_distance)
    return measure_patch(exclude_non_skin(align_face(image, face, geometry)), face, options, geometry)
