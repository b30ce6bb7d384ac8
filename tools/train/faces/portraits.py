"""Batches of augmented faces with their 68 landmarks."""

import pickle
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from facestream.detection.ibug import MIRROR_INDICES
from tools.train.faces import occlusion
from tools.train.faces.atlas import ImageAtlas
from tools.train.faces.scenes import Scenes
from tools.train.faces.tensors import (
    apply_to_fraction,
    draw_bernoulli,
    draw_complex_normal,
    draw_indices,
    draw_uniform,
    make_pixel_grid,
    resize_images,
    to_tensor,
)

# How often a face of each set is drawn. The last three sets are model-labelled.
SET_WEIGHTS = {"helen": 2.5, "lfpw": 2.5, "afw": 2.5, "wflw": 3, "muct": 1.3, "fei": 1, "webmorph": 2}
SET_WEIGHTS |= {"wider": 1, "fairface": 1, "pointing": 0.5}
# Each set's horizontal label offset from a flip-symmetric prediction, in face sizes. Mirroring turns it into noise.
LABEL_OFFSETS = {"helen": 0.008, "lfpw": 0.012, "afw": 0.014, "wflw": 0.005, "fei": 0.005}
KNOT_COUNT = 33  # of the warp field, along each side


class PortraitBatch(NamedTuple):
    images: Tensor
    landmarks: Tensor  # (batch, 68), in pixels
    axes: Tensor  # (batch, 1): the face's rotation and size before the warp
    outside: Tensor  # each pixel's distance outside the photo
    textures: Tensor  # an unrelated image for each face


def read_records(work_directory: Path, name: str, is_validation: bool) -> list[dict]:
    records = pickle.loads((work_directory / f"{name}.pickle").read_bytes())
    return [record for record in records if record["is_validation"] == is_validation]


def compute_turn(landmarks: np.ndarray) -> np.ndarray:
    """Return how far the nose lies from the middle of the jaw line, in face sizes: about 1 in profile."""
    return (landmarks[:, 30] - 0.5 * (landmarks[:, 2] + landmarks[:, 14])).real


class Portraits:
    """The labelled faces. Turned faces, closed eyes and open mouths are rare, so they are drawn more often."""

    def __init__(self, records: list[dict], scenes: Scenes) -> None:
        self.scenes, self.set_names = scenes, np.array([record["set"] for record in records])
        self._atlas, self._mirrored = ImageAtlas([record["image"] for record in records]), to_tensor(MIRROR_INDICES)
        landmarks, origins, axes = (
            np.array([record[key] for record in records]) for key in ("landmarks", "origin", "axis")
        )
        origins -= axes * [LABEL_OFFSETS.get(name, 0) for name in self.set_names]
        self.landmarks, self._origins, self._axes = map(to_tensor, (landmarks, origins, axes))
        eye_opening = abs(landmarks[:, [37, 38, 43, 44]] - landmarks[:, [41, 40, 47, 46]]).mean(1)
        rarity = 1 + 0.6 * (abs(compute_turn(landmarks)) > 0.55) + (eye_opening < 0.06) + 5 * (eye_opening < 0.035)
        rarity += abs(landmarks[:, 62] - landmarks[:, 66]) > 0.3
        self.weights = to_tensor(rarity * [SET_WEIGHTS[name] for name in self.set_names])

    def draw_indices(self, count: int) -> Tensor:
        return draw_indices(self.weights, count)

    def render_faces(
        self, indices: Tensor, origins: Tensor, axes: Tensor, size: int, warp_strength: float = 1
    ) -> PortraitBatch:
        """Render faces at `origins` and `axes`, in pixels: half of them mirrored, and reshaped by a smooth warp."""
        count, origins, axes = len(indices), origins[:, None], axes[:, None]
        is_mirrored, original = draw_bernoulli(0.5, count, 1), self.landmarks[indices]
        original = torch.where(is_mirrored, -original[:, self._mirrored].conj(), original)
        warp, landmarks = RandomWarp(original, warp_strength), original
        for _ in range(5):  # the warp maps the new face to the original, so invert it by fixed-point iteration
            landmarks = original - warp.compute_displacement(landmarks)
        knots = (make_pixel_grid(KNOT_COUNT).flatten() * ((size - 1) / (KNOT_COUNT - 1)) - origins) / axes
        knots = knots + warp.compute_displacement(knots)
        knots = self._origins[indices, None] + self._axes[indices, None] * torch.where(
            is_mirrored, -knots.conj(), knots
        )
        knots = torch.stack([knots.real, knots.imag]).view(2, count, KNOT_COUNT, KNOT_COUNT)
        points = torch.complex(*resize_images(knots, size, align_corners=True))
        images, outside = self._atlas.sample_photos(indices, points, (self._axes[indices] / axes[:, 0]).abs())
        # Each texture serves four faces, which makes it cheaper than the face.
        textures = self.scenes.draw_textures(-(-count // 4), size).repeat(4, 1, 1)[:count]
        return PortraitBatch(images, origins + axes * landmarks, axes, outside, textures)


def load_portraits(work_directory: Path) -> tuple[Portraits, Portraits]:
    """Return the training faces and the held-out faces."""
    training, validation = (
        Portraits(
            read_records(work_directory, "faces", is_validation),
            Scenes(read_records(work_directory, "scenes", is_validation)),
        )
        for is_validation in (False, True)
    )
    return training, validation


class RandomWarp:
    """A smooth change of a face's shape: shear, bends, a small turn of the head, and bumps on the jaw and features."""

    def __init__(self, landmarks: Tensor, strength: float) -> None:
        count = len(landmarks)
        strengths = strength * draw_uniform(0.2, 1.2, count, 1)
        self._shear = 0.035 * strengths * draw_complex_normal(count, 1)
        self._bends = 0.012 * strengths * draw_complex_normal(3, count, 1)
        centre_indices = torch.cat(
            [torch.full((count, 1), 30), torch.randint(0, 17, (count, 3)), torch.randint(17, 68, (count, 3))], 1
        )
        self._centres = landmarks.gather(1, centre_indices)
        widths = [torch.full((count, 1), 0.9), draw_uniform(0.45, 0.8, count, 3), draw_uniform(0.25, 0.7, count, 3)]
        self._widths = torch.cat(widths, 1)
        self._shifts = 0.07 * strengths * self._widths * draw_complex_normal(count, 7)

    def compute_displacement(self, points: Tensor) -> Tensor:
        x, y = points.real.clamp(-2.5, 2.5), (points.imag - 0.7).clamp(-2.5, 2.5)
        offsets = (points[:, None] - self._centres[..., None]) / self._widths[..., None]
        bumps = ((-(offsets.real**2) - offsets.imag**2).exp() * self._shifts[..., None]).sum(1)
        return (
            self._shear * torch.complex(x, -y)
            + self._bends[0] * x * x
            + self._bends[1] * x * y
            + self._bends[2] * y * y
            + bumps
        )


def fill_outside_photo(batch: PortraitBatch) -> Tensor:
    """Return the images with a texture in place of the replicated border, in most of them."""
    is_filled = draw_bernoulli(0.6, len(batch.images), 1, 1)
    return batch.images.lerp(batch.textures, (batch.outside * (0.4 * is_filled)).clamp_max_(1))


def add_occlusions(images: Tensor, batch: PortraitBatch, mask_fraction: float, other_fraction: float) -> None:
    """Occlude `images` in place. Hands and other objects each cover `other_fraction` of them."""
    arguments = batch.textures.flip(0), batch.landmarks, batch.axes
    apply_to_fraction(0.15, occlusion.replace_background, images, batch.textures, *arguments[1:])
    apply_to_fraction(0.3 * other_fraction, occlusion.draw_sunglasses, images, *arguments)
    apply_to_fraction(mask_fraction, occlusion.draw_face_mask, images, *arguments)
    apply_to_fraction(other_fraction, occlusion.draw_hand, images, *arguments)
    apply_to_fraction(1.5 * other_fraction, occlusion.draw_object, images, *arguments)
