"""Detects face candidates at any roll with one small network, run on the tiles of an image pyramid."""

import cmath
import math
from typing import NamedTuple

import numpy as np

from facestream.geometry import Floats, SimilarityTransform
from facestream.imaging.luma import LumaImage
from facestream.inference.network import load_bundled_network
from facestream.jit.compiler import jit_kernel

# Lengths are in pixels of a pyramid level. For each cell the network outputs a logit, the offset of the face's
# centre in cells, 2 log(face size / REFERENCE_FACE_SIZE), and the cosine and sine of the roll.
CELL_SIZE = 16
CONTRAST_CELL_SIZE = 8
FACE_SIZE_RANGE = (11.0, 24.0)
REFERENCE_FACE_SIZE = 16
FACE_CENTRE = 0.5j  # in face sizes, from the midpoint of the eyes
MIN_CANDIDATE_SCORE = 0.3

_MAX_TILE_WIDTH, _MAX_TILE_HEIGHT = 368, 240  # larger tiles would cause page faults on every allocation
_PIXEL_WEIGHT = np.float32(1 / (3 * CONTRAST_CELL_SIZE) ** 2)  # in a local mean


class Tile(NamedTuple):
    """A rectangle of one pyramid level, in that level's pixels. `width` and `height` are multiples of CELL_SIZE."""

    downscale: int
    left: int
    top: int
    width: int
    height: int

    @property
    def transform(self) -> SimilarityTransform:
        """From the tile's pixels to square pixels."""
        scale = self.downscale
        return SimilarityTransform(scale * complex(self.left, self.top) + (scale - 1) * (0.5 + 0.5j), scale + 0j)


class Candidate(NamedTuple):
    score: float
    transform: SimilarityTransform  # from the mean shape to square pixels


def compute_tiles(width: float, height: float) -> list[Tile]:
    """Return tiles that cover every pyramid level of a `width` x `height` image, coarsest level first."""
    tiles = []
    for level in reversed(range(max(1, int(math.log2(min(width, height) / 20)) + 1))):
        downscale = 2**level
        tiles += [
            Tile(downscale, left, top, tile_width, tile_height)
            for top, tile_height in _split_axis(height / downscale, _MAX_TILE_HEIGHT)
            for left, tile_width in _split_axis(width / downscale, _MAX_TILE_WIDTH)
        ]
    return tiles


def _split_axis(length: float, max_length: int) -> list[tuple[int, int]]:
    """Return the start and length of each tile along one axis. Every cell of them reaches into the image."""
    end = CELL_SIZE * math.ceil(length / CELL_SIZE)
    step = CELL_SIZE * math.ceil(end / math.ceil(length / max_length) / CELL_SIZE)
    return [(start, min(step, end - start)) for start in range(0, end, step)]


def detect_candidates(luma: LumaImage, tile: Tile, min_score: float = MIN_CANDIDATE_SCORE) -> list[Candidate]:
    """Detect the face candidates whose centres lie in one tile.

    Parameters
    ----------
    luma : LumaImage
    tile : Tile
        Whole cells that reach into the image, such as an element of `compute_tiles(*luma.geometry.square_size)`.
    min_score : float
        Detection threshold, in (0, 1).

    Returns
    -------
    list of Candidate
        In descending order of score.
    """
    downscale, left, top, width, height = tile
    intensities = luma.extract_tile(
        downscale, left - CELL_SIZE, top - CELL_SIZE, width + 2 * CELL_SIZE, height + 2 * CELL_SIZE
    )
    normalise_local_contrast(intensities)
    outputs = load_bundled_network("detector")(intensities)[1:-1, 1:-1]
    logits, candidates = outputs[..., 0], []
    for row, column in zip(*(logits > math.log(min_score / (1 - min_score))).nonzero(), strict=True):
        if logits[row, column] < logits[max(row - 1, 0) : row + 2, max(column - 1, 0) : column + 2].max():
            continue
        logit, x, y, log_size, cosine, sine = outputs[row, column, :6].tolist()
        axis = cmath.rect(REFERENCE_FACE_SIZE * math.exp(log_size / 2), math.atan2(sine, cosine))
        centre = CELL_SIZE * complex(column + x, row + y) + (CELL_SIZE - 1) * (0.5 + 0.5j)
        transform = tile.transform.compose_with(SimilarityTransform(centre - FACE_CENTRE * axis, axis))
        candidates.append(Candidate(1 / (1 + math.exp(-logit)), transform))
    return sorted(candidates, key=lambda candidate: -candidate.score)


@jit_kernel
def normalise_local_contrast(intensities: Floats) -> None:
    """In place, subtract the local mean from each intensity, and divide by 1 + the local mean absolute deviation.

    A local mean covers 3 x 3 cells of CONTRAST_CELL_SIZE pixels, with the border cells replicated, and is
    interpolated bilinearly between cell centres. The shape of `intensities` must be a multiple of the cell size.
    """
    height, width = intensities.shape
    row_count, column_count = height // CONTRAST_CELL_SIZE, width // CONTRAST_CELL_SIZE
    # Per row of cells: the sum of each pixel column, and the local value, with a border of half a cell.
    sums = np.empty((row_count, width), np.float32)
    profiles = np.empty((row_count, width + CONTRAST_CELL_SIZE), np.float32)
    cell_sums = np.empty(column_count + 2, np.float32)
    for is_deviation in range(2):  # intensities are not negative, so both passes can sum absolute values
        for row in range(row_count):
            for x in range(width):
                total = np.float32(0)
                for k in range(CONTRAST_CELL_SIZE):
                    total += abs(intensities[np.uint64(row * CONTRAST_CELL_SIZE + k), x])
                sums[row, x] = total
        for row in range(row_count):
            above, below = np.uint64(max(row - 1, 0)), np.uint64(min(row + 1, row_count - 1))
            for column in range(column_count):
                total = np.float32(0)
                for k in range(CONTRAST_CELL_SIZE):
                    index = np.uint64(column * CONTRAST_CELL_SIZE + k)
                    total += sums[above, index] + sums[row, index] + sums[below, index]
                cell_sums[column + 1] = total
            cell_sums[0], cell_sums[-1] = cell_sums[1], cell_sums[-2]
            previous = value = np.float32(0)
            for column in range(column_count + 1):
                if column < column_count:
                    value = (cell_sums[column] + cell_sums[column + 1] + cell_sums[column + 2]) * _PIXEL_WEIGHT
                    value = np.float32(1) / (value + np.float32(1)) if is_deviation else value
                previous = previous if column else value
                for k in range(CONTRAST_CELL_SIZE):
                    fraction = np.float32((k + 0.5) / CONTRAST_CELL_SIZE)
                    profiles[row, np.uint64(column * CONTRAST_CELL_SIZE + k)] = previous + fraction * (value - previous)
                previous = value
        for y in range(height):
            row, k = divmod(y + CONTRAST_CELL_SIZE // 2, CONTRAST_CELL_SIZE)
            above, below = np.uint64(max(row - 1, 0)), np.uint64(min(row, row_count - 1))
            fraction = np.float32((k + 0.5) / CONTRAST_CELL_SIZE)
            for x in range(width):
                index = np.uint64(x + CONTRAST_CELL_SIZE // 2)
                value = profiles[above, index] + fraction * (profiles[below, index] - profiles[above, index])
                intensities[y, x] = intensities[y, x] * value if is_deviation else intensities[y, x] - value
