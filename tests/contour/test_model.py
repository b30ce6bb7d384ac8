import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from facestream.contour.model import FaceFrame
from facestream.geometry import SimilarityTransform, pairs_to_points
from facestream.results import Contour
from tests.contour import reference

TYPICAL_PARAMETERS = np.array([0, 75, -36, 44, 36, 44, -42, 42.0])
ANCHORS = np.array([-20, 20, 44j])
parameter_vectors = st.lists(st.floats(-20, 20), min_size=8, max_size=8).map(
    lambda offsets: TYPICAL_PARAMETERS + offsets
)
rigid_transforms = st.builds(
    lambda origin, angle: SimilarityTransform(origin, complex(np.exp(1j * angle))),
    st.complex_numbers(max_magnitude=500),
    st.floats(-3, 3),
)


@given(parameter_vectors, rigid_transforms)
def test_curve_matches_reference_parabolas(parameters, transform):
    points = Contour(FaceFrame.from_anchors(transform.transform_points(ANCHORS)), parameters).points()
    chin_r, chin_l, cheek_r, cheek_l = reference.sample_pieces(parameters, 0.15 * 44, [24, 24, 16, 16])
    expected = np.r_[cheek_r[:0:-1], chin_r[:0:-1], chin_l, cheek_l[1:]]
    np.testing.assert_allclose(pairs_to_points(points), transform.transform_points(expected), atol=1e-5)


@given(parameter_vectors, rigid_transforms)
def test_end_points_lie_on_curve_and_round_trip_to_parameters(parameters, transform):
    contour = Contour(FaceFrame.from_anchors(transform.transform_points(ANCHORS)), parameters)
    np.testing.assert_allclose(contour.end_points(), contour.points()[[38, 15, 61, 0, 76]], atol=1e-6)
    np.testing.assert_allclose(
        contour.frame.compute_parameters(pairs_to_points(contour.end_points())), parameters, atol=1e-6
    )
