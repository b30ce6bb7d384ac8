"""Skin results with known findings, and photos with known EXIF dates."""

from pathlib import Path

import numpy as np
from PIL import ExifTags, Image

from facestream.formats.skin_json import format_record
from facestream.geometry import SimilarityTransform, points_to_pairs
from facestream.results.skin import AnalysisMethod, ImageQuality, Lesion, RegionTotals, Skin

METHOD = AnalysisMethod(2, "default", 0.5)
IMAGE_SIZE = 640, 720
FACE_TRANSFORM = SimilarityTransform(320 + 300j, 200 + 0j)  # from eye distances to pixels
SQUARE = np.array([-1 - 1j, 1 - 1j, 1 + 1j, -1 + 1j])


def create_skin(centres=(), wrinkle_length=1.0, flags=(), transform=FACE_TRANSFORM, forehead_area=1.0, **overrides):
    """Return a result with inflamed lesions at `centres`, in eye distances. The examined skin has a hole at 0."""

    def convert_to_pixels(points):
        return points_to_pairs(transform.transform_points(np.asarray(points)))

    attributes = {
        "eye_distance": transform.scale,
        "lesions": [
            Lesion(
                *convert_to_pixels(centre).tolist(),
                "inflammatory",
                "cheek_r",
                0.002,
                convert_to_pixels(centre + 0.02 * SQUARE),
                index,
            )
            for index, centre in enumerate(centres)
        ],
        "regions": {
            "forehead": RegionTotals(forehead_area, 3, wrinkle_length, 0.1, 0, 0, 0.0),
            "cheek_r": RegionTotals(1.0, 1, 0.5, 0.1, len(centres), 0, 0.0),
        },
        "method": METHOD,
        "quality": ImageQuality(1.0, 0.5, 0.0, 1.0, flags=flags),
        "image_size": IMAGE_SIZE,
        "alignment_points": convert_to_pixels([-0.5, 0.5, 1.1j]),
        "examined_outlines": [convert_to_pixels(SQUARE), convert_to_pixels(0.1 * SQUARE)],
    }
    return Skin("ok", "ok", **attributes | overrides)


def write_records(path, records):
    """Write pairs of a result and the keys of its source."""
    Path(path).write_text("".join(format_record(skin, **{"face_id": 0} | keys) for skin, keys in records))


def save_photo(path, image, **exif_tags):
    exif = Image.Exif()
    exif[ExifTags.IFD.Exif] = {ExifTags.Base[name].value: value for name, value in exif_tags.items()}
    Image.fromarray(image[..., ::-1]).save(path, exif=exif.tobytes())
