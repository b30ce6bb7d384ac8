import numpy as np

from facestream.geometry import SimilarityTransform
from facestream.imaging.luma import LumaImage
from facestream.tracking.rejections import DOUBT_TIMEOUT, RejectionCache
from tests.scenes import create_background, create_face_transform, paste_head
from tools.synthetic_video import add_noise


def test_rejection_holds_only_at_its_position_and_while_the_image_is_unchanged():
    background, candidate = create_background(), SimilarityTransform(176 + 118j, 36 + 0j)
    cache, noisy = RejectionCache(), LumaImage(add_noise(background, np.random.default_rng(0)))
    cache.add_rejection(LumaImage(background), candidate)
    assert cache.is_rejected(noisy, SimilarityTransform(180 + 120j, 34 + 3j), 1e6)
    assert not cache.is_rejected(noisy, SimilarityTransform(250 + 118j, 36 + 0j), 0)
    assert not cache.is_rejected(LumaImage(paste_head(background, create_face_transform(176 + 130j))), candidate, 0)


def test_doubtful_rejection_expires():
    luma, candidate, cache = LumaImage(create_background()), SimilarityTransform(176 + 118j, 36 + 0j), RejectionCache()
    cache.add_rejection(luma, candidate, doubt_time=5)
    assert cache.is_rejected(luma, candidate, 5 + DOUBT_TIMEOUT / 2)
    assert not cache.is_rejected(luma, candidate, 5 + DOUBT_TIMEOUT)
