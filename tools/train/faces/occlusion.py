"""Draw masks, hands, sunglasses, other objects and closed eyelids on batches of faces.

Each function takes `images`, a `textures` image for each, and `landmarks` (batch, 68) and the face's `axes` (batch, 1)
in pixels. It returns new images.
"""

import torch
from torch import Tensor

from tools.train.faces.tensors import (
    compute_hull_distance,
    draw_bernoulli,
    draw_complex_normal,
    draw_rotation,
    draw_smooth_field,
    draw_uniform,
    make_pixel_grid,
    make_rotation,
    sample_images,
)


def _compute_face_distance(vertices: Tensor, axes: Tensor, size: int) -> Tensor:
    """Return the signed distance from the hull of `vertices`, in face sizes."""
    return compute_hull_distance(vertices, size) / axes.abs()[..., None]


def _composite(images: Tensor, foreground: Tensor, distance: Tensor, axes: Tensor) -> Tensor:
    """Cover `images` where `distance` is negative, with an antialiased edge and a contact shadow."""
    shadow = 1 - draw_uniform(0, 0.3, len(images), 1, 1) * (-14 * distance.relu()).exp()
    return (images * shadow).lerp(foreground, (0.5 - 0.7 * distance * axes.abs()[..., None]).clamp(0, 1))


def _estimate_skin_intensity(images: Tensor, landmarks: Tensor) -> Tensor:
    return sample_images(images, landmarks[:, None, 27:31]).mean(2, keepdim=True)


def draw_face_mask(images: Tensor, textures: Tensor, landmarks: Tensor, axes: Tensor) -> Tensor:
    """Draw a pleated, plain or patterned mask from the nose to below the chin. Some extend over the neck."""
    count, size, _ = images.shape
    top = landmarks[:, 28:29] + (landmarks[:, 30:31] - landmarks[:, 28:29]) * draw_uniform(-0.3, 0.9, count, 1)
    rise = torch.rand(count, 1)
    sides = [
        landmarks[:, i : i + 1] + rise * (landmarks[:, j : j + 1] - landmarks[:, i : i + 1])
        for i, j in ((3, 1), (13, 15))
    ]
    neck = landmarks[:, 4:13:4] + 1j * axes * draw_uniform(0.3, 1.2, count, 1) * draw_bernoulli(0.2, count, 1)
    vertices = torch.cat([top, *sides, neck, landmarks[:, 3:14], landmarks[:, 30:31]], 1)
    distance = _compute_face_distance(vertices, axes, size) - draw_uniform(-0.02, 0.07, count, 1, 1)
    local = (make_pixel_grid(size) - landmarks[:, 30, None, None]) / axes[..., None]
    wobble = draw_smooth_field(count, 5, size)
    heights = local.imag + draw_uniform(-0.1, 0.25, count, 1, 1) * local.real**2 + 0.03 * wobble
    pleats = (heights * draw_uniform(3, 7, count, 1, 1)).remainder(1) * draw_uniform(-0.2, 0.25, count, 1, 1).relu()
    rounding = draw_uniform(0, 0.3, count, 1, 1) * (5 * distance).clamp_max(0).exp()
    fabric = torch.where(
        draw_bernoulli(0.35, count, 1, 1), draw_uniform(10, 70, count, 1, 1), draw_uniform(70, 270, count, 1, 1)
    )
    fabric = fabric.lerp(textures, draw_uniform(-1.5, 1, count, 1, 1).relu()) * (1 - pleats - rounding + 0.08 * wobble)
    return _composite(images, fabric, distance + 0.012 * wobble, axes)


def draw_hand(images: Tensor, textures: Tensor, landmarks: Tensor, axes: Tensor) -> Tensor:
    """Draw a shaded palm and up to four fingers in the face's skin tone, touching one of its landmarks."""
    count, size, _ = images.shape
    contact = landmarks.gather(
        1, torch.randint(0, 17, (count, 1)).where(draw_bernoulli(0.6, count, 1), torch.randint(36, 68, (count, 1)))
    )
    # From the fingertips towards the wrist, which is usually below.
    direction = 1j * axes * make_rotation(0.8 * torch.randn(count, 1)) * draw_uniform(0.85, 1.2, count, 1)
    tip = contact + 0.25 * axes * draw_complex_normal(count, 1) - direction * draw_uniform(0, 0.7, count, 1)
    length, spread = draw_uniform(0.3, 1.2, count, 1), draw_uniform(0.24, 0.36, count, 1)
    palm = torch.cat(
        [tip + direction * (length + along + 1j * across) for along, across in ((0.2, -0.3), (0.2, 0.3), (3, 0))], 1
    )
    distance = _compute_face_distance(palm, axes, size) - 0.22
    for finger in (-1.5, -0.5, 0.5, 1.5):
        start = torch.where(draw_bernoulli(0.8, count, 1), draw_uniform(-0.15, 0.2, count, 1), length)
        ends = torch.cat(
            [tip + direction * (start + 1j * finger * spread), tip + direction * (length + 0.25j * finger)], 1
        )
        distance = distance.minimum(_compute_face_distance(ends, axes, size) - 0.125)
    rounding = draw_uniform(0.1, 0.6, count, 1, 1) * (18 * distance).clamp_max(0).exp()
    skin = _estimate_skin_intensity(images, landmarks) * draw_uniform(0.7, 1.15, count, 1, 1)
    return _composite(images, skin * (1 - rounding + 0.1 * draw_smooth_field(count, 8, size)), distance, axes)


def draw_object(images: Tensor, textures: Tensor, landmarks: Tensor, axes: Tensor) -> Tensor:
    """Draw a textured bar or blob, like a microphone, a headset, a cup or a lock of hair."""
    count, size, _ = images.shape
    start = landmarks[:, 33:34] + 0.85 * axes * draw_complex_normal(count, 1)
    end = start + axes * draw_rotation(count, 1) * draw_uniform(0, 3, count, 1)
    distance = (
        _compute_face_distance(torch.cat([start, end], 1), axes, size) - draw_uniform(0.15, 0.75, count, 1, 1) ** 2
    )
    distance = distance + draw_uniform(-0.05, 0.1, count, 1, 1).relu() * draw_smooth_field(count, 12, size)
    return _composite(images, textures * draw_uniform(0.2, 1.2, count, 1, 1), distance, axes)


def draw_sunglasses(images: Tensor, textures: Tensor, landmarks: Tensor, axes: Tensor) -> Tensor:
    count, size, _ = images.shape
    margin, opacity = draw_uniform(0.13, 0.24, count, 1, 1), draw_uniform(0, 2, count, 1, 1).clamp_max(1)
    lenses = [_compute_face_distance(landmarks[:, i : i + 6] + 0.05j * axes, axes, size) - margin for i in (36, 42)]
    distance = lenses[0].minimum(lenses[1])
    glass = images.lerp(textures * draw_uniform(0.05, 0.45, count, 1, 1), opacity)
    rim = (distance > -draw_uniform(0.01, 0.06, count, 1, 1)).float()
    return _composite(images, glass.lerp(draw_uniform(0, 120, count, 1, 1), rim), distance, axes)


def replace_background(images: Tensor, textures: Tensor, landmarks: Tensor, axes: Tensor) -> Tensor:
    """Replace everything a little outside the face: the background, the collar and the hair."""
    count, size, _ = images.shape
    distance = _compute_face_distance(torch.cat([landmarks, landmarks[:, 17:27] - 0.6j * axes], 1), axes, size)
    alpha = (distance - draw_uniform(0.06, 0.5, count, 1, 1)) / draw_uniform(0.03, 0.2, count, 1, 1)
    return images.lerp(textures, alpha.clamp(0, 1))


def close_eyelids(images: Tensor, landmarks: Tensor, axes: Tensor) -> tuple[Tensor, Tensor]:
    """Stretch the upper eyelids down, most often all the way. Return the new images and the new landmarks."""
    count, size, _ = images.shape
    closure, landmarks, source = draw_uniform(0.4, 1.8, count, 1).clamp_max(1), landmarks.clone(), make_pixel_grid(size)
    for first in (36, 42):
        eye = landmarks[:, first : first + 6]
        centre, half_width = 0.5 * (eye[:, :1] + eye[:, 3:4]), 0.5 * (eye[:, 3:4] - eye[:, :1])
        half_width = half_width + 0.02 * axes  # keeps it from vanishing in profile
        heights = ((eye - centre) / half_width).imag
        upper, lower = heights[:, 1:3].mean(1, keepdim=True), heights[:, 4:6].mean(1, keepdim=True)
        travel = closure * (lower - upper).clamp(0, 1.5)
        local = (source - centre[..., None]) / half_width[..., None]
        profile = 1.12 * (1 - (local.real / 1.08) ** 2).relu()
        # The lid's skin, from `top` to the lash line, is stretched down to `edge`.
        lash_line, edge = (upper - 0.04)[..., None] * profile, (upper + travel + 0.04)[..., None] * profile
        top = lash_line - 0.55
        fraction = (local.imag - top) / (edge - top).clamp_min(0.1)
        shift = torch.where((fraction > 0) & (fraction < 1), (edge - lash_line) * fraction, 0)
        source = source - 1j * half_width[..., None] * shift
        landmarks[:, first + 1 : first + 3] += 1j * half_width * travel
    return sample_images(images, source), landmarks
