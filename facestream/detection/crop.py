"""The square crops that the landmark and descriptor networks take as input."""

from facestream.geometry import Floats, Points, create_grid
from facestream.imaging.sampling import PackedImage, sample_lines, standardise_intensities
from facestream.jit.compiler import jit_shared

# The networks were trained on these grids. Coordinates are in face sizes.
LANDMARK_CROP_CENTRE, LANDMARK_CROP_SIDE = 0.65j, 3.4
DESCRIPTOR_GRID = create_grid(64, 64, 2.7 / 64, 0.5j)


def create_landmark_grid(size: int) -> Points:
    """Return the centres of `size` by `size` pixels, or cells, that cover a landmark network's crop."""
    return create_grid(size, size, LANDMARK_CROP_SIDE / size, LANDMARK_CROP_CENTRE)


def mirror_grid(grid: Points) -> Points:
    """Return the grid that samples the horizontally flipped crop."""
    return grid[:, ::-1].copy()


@jit_shared
def sample_crop(packed_image: PackedImage, grid: Points, origin: complex, axis: complex) -> tuple[Floats, float]:
    """Return the standardised crop of the face at (`origin`, `axis`), and its standard deviation in grey levels."""
    spacing = (grid[1, 0].imag - grid[0, 0].imag) * abs(axis)
    intensities = sample_lines(packed_image, grid, len(grid), origin, axis, spacing)
    return intensities, standardise_intensities(intensities, len(grid) // 4)
