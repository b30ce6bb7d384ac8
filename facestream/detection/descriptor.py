"""The identity descriptor: a unit vector that depends on who a face is, and little on light, pose or expression."""

import numpy as np

from facestream.detection.crop import DESCRIPTOR_GRID, mirror_grid, sample_crop
from facestream.geometry import Floats, Points, SimilarityTransform
from facestream.imaging.luma import LumaImage
from facestream.imaging.sampling import PackedImage
from facestream.inference.network import PackedNetwork, load_bundled_network, run_network
from facestream.jit.compiler import jit_kernel

_GRIDS = DESCRIPTOR_GRID, mirror_grid(DESCRIPTOR_GRID)


def compute_descriptor(luma: LumaImage, transform: SimilarityTransform, with_flip: bool = True) -> tuple[Floats, float]:
    """Return the descriptor of the face at `transform`, shape (128,), and the face's contrast in grey levels.

    The dot product of two descriptors is near 1 for one person, and near 0 for two people. `with_flip` averages over
    the crop and its flip.
    """
    network = load_bundled_network("descriptor")
    embedding, contrast = _embed_crop(luma.packed, _GRIDS[0], network.packed, *transform)
    embedding += _embed_crop(luma.packed, _GRIDS[1], network.packed, *transform)[0] if with_flip else embedding
    # Whitening keeps a few strong attributes, such as sex and age, from making strangers look alike.
    descriptor = (embedding - network.arrays["mean_embedding"]) @ network.arrays["whitening"]
    return descriptor / (np.linalg.norm(descriptor) + 1e-9), contrast


@jit_kernel
def _embed_crop(
    packed_image: PackedImage, grid: Points, network: PackedNetwork, origin: complex, axis: complex
) -> tuple[Floats, float]:
    intensities, contrast = sample_crop(packed_image, grid, origin, axis)
    return run_network(network, intensities, len(grid))[0, 0], contrast
