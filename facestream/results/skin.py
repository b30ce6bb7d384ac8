"""The result types of skin analysis.

Lengths are in eye distances and areas in squared eye distances, so that photos are comparable; for
a close-up without a face, both are in pixels.
"""

from dataclasses import dataclass, field, is_dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from facestream.config import SkinMethod
from facestream.geometry import Floats
from facestream.results.equality import ValueEquality, are_equal

SkinStatus = Literal["ok", "not_run", "no_face", "too_small", "no_colour"]
LesionKind = Literal["inflammatory", "hyperpigmentation"]
QualityFlag = Literal[
    "blur", "underexposed", "overexposed", "harsh_light", "smile", "raised_brows", "turned", "uncertain_fit"
]
_CHROMOPHORE_MAPS = ("melanin", "haemoglobin")


@dataclass(frozen=True, eq=False)
class Wrinkle(ValueEquality):
    """One detected wrinkle.

    Attributes
    ----------
    points : ndarray, shape (n, 2)
        The polyline, as (x, y) in image pixels.
    region : str
        The name of the face region, or "crop" for a close-up.
    length : float
        In eye distances, or in pixels for a close-up.
    contrast : float
        The fraction, 0 to 1, by which the wrinkle is darker than the skin on both sides.
    """

    points: Floats = field(repr=False)
    region: str
    length: float
    contrast: float

    def to_dict(self) -> dict[str, Any]:
        """Return the attributes as JSON types, with the keys of the JSON Lines format."""
        return _convert_to_json(self)


@dataclass(frozen=True, eq=False)
class Lesion(ValueEquality):
    """One detected acne lesion.

    Attributes
    ----------
    x, y : float
        The centre, in image pixels.
    kind : {"inflammatory", "hyperpigmentation"}
        Whether haemoglobin or melanin dominates.
    region : str
        The name of the face region, or "crop" for a close-up.
    area : float
        In squared eye distances, or in square pixels for a close-up.
    outline : ndarray, shape (n, 2)
        The boundary polygon, as (x, y) in image pixels.
    id : int or None
        Unique within a result. In a video, a lesion keeps it across the keyframes of its face.
    """

    x: float
    y: float
    kind: LesionKind
    region: str
    area: float
    outline: Floats = field(repr=False)
    id: int | None = None

    def to_dict(self) -> dict[str, Any]:
        """Return the attributes as JSON types, with the keys of the JSON Lines format."""
        return _convert_to_json(self)


@dataclass(frozen=True)
class RegionTotals:
    """The totals of one region. A total is None if its analysis did not cover the region.

    Attributes
    ----------
    skin_area : float
        The area of visible skin, in the unit of `Lesion.area`.
    wrinkle_count : int or None
        The number of wrinkles.
    wrinkle_length : float or None
        The sum of `Wrinkle.length`.
    wrinkle_contrast : float or None
        The mean of `Wrinkle.contrast`, weighted by length; 0 if there are no wrinkles.
    inflammatory, hyperpigmentation : int or None
        The number of lesions of each kind.
    lesion_area : float or None
        The sum of `Lesion.area` over both kinds.
    """

    skin_area: float
    wrinkle_count: int | None = None
    wrinkle_length: float | None = None
    wrinkle_contrast: float | None = None
    inflammatory: int | None = None
    hyperpigmentation: int | None = None
    lesion_area: float | None = None


@dataclass(frozen=True)
class AnalysisMethod:
    """How a result was computed. Two results are comparable only if their methods are equal.

    Attributes
    ----------
    version : int
        Increases with every change of the algorithms or weights that can alter a result.
    name : {"default", "paper"}
    sensitivity : float
    """

    version: int
    name: SkinMethod
    sensitivity: float


@dataclass(frozen=True)
class ImageQuality:
    """The conditions that change a result while the skin stays the same. Those that need a face are None without one.

    Attributes
    ----------
    sharpness : float
        The ratio of fine to coarse detail at a fixed face size; about 1 in a sharp photo, and lower when blurred.
    exposure : float
        The median of the skin's brightest channel, from 0 to 1.
    clipped_fraction : float
        The fraction of the skin that is saturated white.
    light_contrast : float
        The ratio of bright to dark skin in the shading, in stops.
    yaw, pitch, roll : float or None
        As for `Face`.
    smile, brow_raise : float or None
        About 0 for a neutral expression, and 1 for a pronounced one.
    flags : tuple of str
        Why the image should not be compared with others: "blur", "underexposed", "overexposed", "harsh_light",
        "smile", "raised_brows", "turned" or "uncertain_fit". Empty for a good image.
    """

    sharpness: float
    exposure: float
    clipped_fraction: float
    light_contrast: float
    yaw: float | None = None
    pitch: float | None = None
    roll: float | None = None
    smile: float | None = None
    brow_raise: float | None = None
    flags: tuple[QualityFlag, ...] = ()


@dataclass(eq=False)
class Skin(ValueEquality):
    """The result of skin analysis for one face or one close-up.

    Attributes
    ----------
    wrinkle_status, acne_status : {"ok", "not_run", "no_face", "too_small", "no_colour"}
        The outcome of each analysis. Its list is empty unless this is "ok".
    eye_distance : float or None
        The frontal-view eye distance in pixels; None for a close-up.
    wrinkles : list of Wrinkle
    lesions : list of Lesion
    regions : dict of str to RegionTotals
        The totals of each visible region.
    melanin, haemoglobin : ndarray of shape (height, width), or None
        Concentration relative to the surrounding skin, in the upright patch that the acne analysis used.
    method : AnalysisMethod or None
        None only in a result read from a file of release 0.1.0, as are the attributes below.
    quality : ImageQuality or None
        None if no skin was examined.
    image_size : (int, int) or None
        The width and height of the image.
    alignment_points : ndarray of shape (3, 2), or None
        The centres of the right eye, the left eye and the mouth; None for a close-up.
    examined_outlines : list of ndarray, shape (n, 2)
        The boundary polygons of the examined skin, including those of its holes.
    frame_count : int
        The number of video frames that were averaged; 1 for a photo.
    """

    wrinkle_status: SkinStatus
    acne_status: SkinStatus
    eye_distance: float | None = None
    wrinkles: list[Wrinkle] = field(default_factory=list)
    lesions: list[Lesion] = field(default_factory=list)
    regions: dict[str, RegionTotals] = field(default_factory=dict)
    melanin: Floats | None = field(default=None, repr=False)
    haemoglobin: Floats | None = field(default=None, repr=False)
    method: AnalysisMethod | None = None
    quality: ImageQuality | None = None
    image_size: tuple[int, int] | None = None
    alignment_points: Floats | None = field(default=None, repr=False)
    examined_outlines: list[Floats] = field(default_factory=list, repr=False)
    frame_count: int = 1

    @property
    def is_too_small(self) -> bool:
        return "too_small" in (self.wrinkle_status, self.acne_status)

    def to_dict(self) -> dict[str, Any]:
        """Return every attribute but the chromophore maps as JSON types, with the keys of the JSON Lines format."""
        return {key: _convert_to_json(value) for key, value in vars(self).items() if key not in _CHROMOPHORE_MAPS}


def _convert_to_json(value: Any) -> Any:
    """Convert recursively. Coordinates are rounded to 2 decimals, and other numbers to 6 significant digits."""
    if isinstance(value, np.ndarray):
        return value.round(2).tolist()
    if is_dataclass(value):
        value = vars(value)
    if isinstance(value, dict):
        return {key: _convert_to_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_convert_to_json(item) for item in value]
    return float(f"{value:.6g}") if isinstance(value, float) else value


@dataclass(frozen=True, eq=False)
class Keyframe(ValueEquality):
    """The skin analysis of one face in the highest-quality frame of a time interval.

    Attributes
    ----------
    frame : int
        The index of the analysed frame.
    time : float
        Its timestamp in seconds.
    face_id : int
        The `Face.id` of the analysed face.
    skin : Skin
    """

    frame: int
    time: float
    face_id: int
    skin: Skin

    def to_dict(self) -> dict[str, Any]:
        """Return `frame`, `time_s`, `face_id` and the keys of `Skin.to_dict`, as in the JSON Lines format."""
        return {"frame": self.frame, "time_s": round(self.time, 6), "face_id": self.face_id} | self.skin.to_dict()


class Mark(NamedTuple):
    """The polyline that represents a wrinkle or a lesion in an overlay; `points` has shape (n, 2)."""

    kind: LesionKind | Literal["wrinkle"]
    points: Floats

    def __eq__(self, other: object) -> bool:
        return are_equal(self, other) if isinstance(other, tuple) else NotImplemented

    def __ne__(self, other: object) -> bool:
        return not self == other


def build_marks(skin: Skin) -> list[Mark]:
    wrinkles = [Mark("wrinkle", wrinkle.points) for wrinkle in skin.wrinkles]
    return wrinkles + [Mark(lesion.kind, np.r_[lesion.outline, lesion.outline[:1]]) for lesion in skin.lesions]
