"""Synthetic skin with known wrinkles and with distractors. All images are log intensities."""

import cv2
import numpy as np
from numpy.random import Generator

from facestream.geometry import points_to_pairs
from facestream.skin.maps import apply_triangle_blur

SHAPE = 192, 352
_Y, _X = np.indices(SHAPE, np.float32)


def draw_log_uniform(rng: Generator, low: float, high: float) -> float:
    return low * (high / low) ** rng.random()


def generate_smooth_field(rng: Generator, knot_count: int) -> np.ndarray:
    knots = rng.standard_normal((knot_count, knot_count), np.float32)
    return cv2.resize(knots, SHAPE[::-1], interpolation=cv2.INTER_CUBIC)


def _blend_images(background: np.ndarray, foreground: np.ndarray, coverage: np.ndarray) -> np.ndarray:
    return background + (foreground - background) * coverage


def _generate_noise(rng: Generator, sigma_x: float, sigma_y: float) -> np.ndarray:
    field = cv2.GaussianBlur(rng.standard_normal(SHAPE, np.float32), (0, 0), sigmaX=sigma_x, sigmaY=sigma_y)
    return field / field.std()


def _generate_smooth_curve(rng: Generator, count: int, knots: int) -> np.ndarray:
    return cv2.resize(rng.standard_normal((1, knots)), (count, 1), interpolation=cv2.INTER_CUBIC)[0]


def _shade_height_map(rng: Generator, height: np.ndarray, light: complex) -> np.ndarray:
    """Return the shading of a height map: slopes that face `light` are brighter, and depressions are darker."""
    gradient_y, gradient_x = np.gradient(height)
    return (light.real * gradient_x + light.imag * gradient_y + rng.uniform(0.05, 0.5) * height).astype(np.float32)


def generate_skin_texture(rng: Generator, light: complex) -> np.ndarray:
    """Return skin texture with pores, blotches and specular highlights."""
    fine = rng.uniform(0.6, 1.3)
    pores = _shade_height_map(rng, _generate_noise(rng, fine * rng.uniform(1, 2.5), fine), light)
    log_intensities = pores * draw_log_uniform(rng, 0.004, 0.06) * np.exp(0.35 * generate_smooth_field(rng, 4))
    for width in (2, 5, 14):
        log_intensities += rng.uniform(0, 0.012) * _generate_noise(rng, width * rng.uniform(0.8, 1.5), width)
    if rng.random() < 0.5:
        specular = np.clip(generate_smooth_field(rng, 4), 0, 2) * rng.uniform(0, 0.08)
        log_intensities += specular * (1 + np.maximum(pores / pores.std(), 0))
    return log_intensities + rng.uniform(0, 0.2) * generate_smooth_field(rng, 4)


def generate_wrinkles(rng: Generator, light: complex, roughness: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the shading of mostly horizontal, parallel grooves, and the mask of their centre lines."""
    rows, columns = SHAPE
    shading, lines = np.zeros(SHAPE, np.float32), np.zeros(SHAPE, np.uint8)
    common_curve = rng.uniform(2, 14) * _generate_smooth_curve(rng, columns, rng.integers(3, 7))
    depth = draw_log_uniform(rng, 1, 14)
    grooves, row = [], rng.uniform(0, 40)
    while row < rows:
        centre_line = (
            row
            + common_curve
            + rng.uniform(0, 5) * _generate_smooth_curve(rng, columns, 6)
            + 0.7 * _generate_smooth_curve(rng, columns, 30)
        )
        grooves += [(centre_line, False)] * (rng.random() < 0.75)
        row += rng.uniform(11, 65)
    for _ in range(rng.integers(1, 4) * (rng.random() < 0.35)):
        grooves.append((rng.uniform(0, columns) + 6 * _generate_smooth_curve(rng, rows, 4), True))
    for centre_line, is_vertical in grooves:
        along = np.arange(len(centre_line))
        half_length = draw_log_uniform(rng, 15, 50) if is_vertical else draw_log_uniform(rng, 20, 300)
        taper = np.clip((half_length - abs(along - rng.uniform(0.1, 0.9) * len(centre_line))) / 14 + 0.5, 0, 1)
        strength = taper * np.exp(
            rng.uniform(0.2, 0.6) * _generate_smooth_curve(rng, len(centre_line), rng.integers(6, 40))
        )
        offset = ((_X.T if is_vertical else _Y) - centre_line).astype(np.float32)
        sharp, broad = draw_log_uniform(rng, 0.9, 2.2 + depth / 6), rng.uniform(3, 9 + depth / 2)
        profile = rng.uniform(0.3, 1) * np.exp(-((offset / sharp) ** 2) / 2)
        profile += rng.uniform(0, 1.6) * np.exp(-abs(offset) / broad)
        height = -profile * strength * depth * draw_log_uniform(rng, 0.7, 1.5) * (0.012 + 1.3 * roughness)
        shading += _shade_height_map(rng, height.T if is_vertical else height, light) * (2.2 if is_vertical else 1)
        points = points_to_pairs(centre_line + 1j * along if is_vertical else along + 1j * centre_line)[taper > 0.5]
        cv2.polylines(lines, [np.rint(points).astype(np.int32)], False, 1)
    return np.clip(shading, -1, 0.3), lines


def _rasterise_strands(rng: Generator, count: int, width: int, length: float) -> np.ndarray:
    """Return the coverage of `count` curved strands with a similar origin and direction."""
    coverage = np.zeros((2 * SHAPE[0], 2 * SHAPE[1]), np.uint8)
    root, heading = complex(rng.uniform(0, SHAPE[1]), rng.uniform(-20, SHAPE[0])), rng.uniform(0, 2 * np.pi)
    if rng.random() < 0.4:  # horizontal strands are the hardest negatives
        heading = rng.normal(0, 0.3) + np.pi * (root.real > SHAPE[1] / 2)
    root_sigma, heading_sigma, curvature = (
        draw_log_uniform(rng, 5, 60),
        draw_log_uniform(rng, 0.05, 0.7),
        rng.normal(0, 0.06),
    )
    for _ in range(count):
        headings = heading + rng.normal(0, heading_sigma) + np.arange(20) * (curvature + rng.normal(0, 0.04))
        points = root + root_sigma * complex(*rng.standard_normal(2))
        points = points + np.cumsum(np.exp(1j * headings)) * length * rng.uniform(0.4, 1.2) / 20
        fixed_point = np.rint(32 * points_to_pairs(points)).astype(np.int32)
        cv2.polylines(coverage, [fixed_point], False, int(rng.integers(110, 256)), width, cv2.LINE_AA, 4)
    coverage = cv2.resize(coverage, SHAPE[::-1], interpolation=cv2.INTER_AREA).astype(np.float32) / 255
    return cv2.GaussianBlur(coverage, (0, 0), rng.uniform(0.3, 1))


def add_distractors(rng: Generator, log_intensities: np.ndarray, photo: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Add hair, a glasses rim, a shadow or part of `photo`. Return the image and each pixel's occlusion."""
    occlusion = np.zeros(SHAPE, np.float32)
    tone = np.float32(-draw_log_uniform(rng, 0.3, 2) if rng.random() < 0.8 else rng.uniform(0.1, 0.5))
    strand_types = [
        (0.35, 1, 8, 1, 200),
        (0.25, 1, 4, 2, 300),
        (0.2, 20, 300, 2, 160),
        (0.12, 100, 400, 1, 22),
        (0.25, 1, 2, 9, 400),
    ]
    for probability, min_count, max_count, width, length in strand_types:  # fine and thick hairs, a lock, a brow, a rim
        if rng.random() < probability:
            coverage = _rasterise_strands(
                rng, rng.integers(min_count, max_count), max(1, round(width * rng.uniform(0.5, 2))), length
            )
            coverage *= rng.uniform(0.5, 1)
            log_intensities = np.log(_blend_images(np.exp(log_intensities), np.exp(tone), coverage))
            occlusion = np.maximum(occlusion, 2 * cv2.blur(coverage, (7, 7)))
    for probability, is_shadow in ((0.25, True), (0.25, False)):
        if rng.random() < probability:
            edge = generate_smooth_field(rng, rng.integers(2, 4)) - rng.uniform(0, 1)
            coverage = cv2.GaussianBlur(np.float32(edge > 0), (0, 0), draw_log_uniform(rng, 0.7, 6 if is_shadow else 2))
            log_intensities = _blend_images(
                log_intensities,
                log_intensities - np.float32(draw_log_uniform(rng, 0.08, 0.8)) if is_shadow else photo,
                coverage,
            )
            occlusion = occlusion if is_shadow else np.maximum(occlusion, coverage)
    return log_intensities, occlusion


def generate_patch(rng: Generator, background: np.ndarray | None, photo: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return skin with wrinkles and distractors, and the mask of the visible wrinkles' centre lines.

    `background` is real skin without wrinkles, or None for a synthetic texture. `photo` is a source of occluders.
    """
    light = complex(rng.normal(0, 0.4), rng.normal(-0.7, 0.6))
    log_intensities = generate_skin_texture(rng, light) if background is None else background - np.median(background)
    lines = np.zeros(SHAPE, np.uint8)
    if rng.random() < 0.8:
        roughness = np.median(abs(log_intensities - apply_triangle_blur(log_intensities, 7)))
        shading, lines = generate_wrinkles(rng, light, roughness)
        log_intensities += shading
    log_intensities, occlusion = add_distractors(rng, log_intensities, photo + np.float32(0.4))
    return log_intensities - np.float32(0.4), lines & (occlusion < 0.6)
