import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from facestream.geometry import ShapeTemplate, SimilarityTransform, create_grid, pairs_to_points, points_to_pairs

points = st.complex_numbers(max_magnitude=1000, allow_subnormal=False)
transforms = st.builds(SimilarityTransform, points, st.complex_numbers(min_magnitude=0.05, max_magnitude=100))


def test_transform_scales_rotates_clockwise_and_translates():
    transform = SimilarityTransform(10 + 20j, 2j)
    assert points_to_pairs(transform.transform_points(np.array([0, 1, 1j]))).tolist() == [[10, 20], [10, 22], [8, 20]]
    assert transform.scale == 2


@given(transforms, points)
def test_inverse_transform_round_trips(transform, point):
    assert abs(transform.inverse_transform_points(transform.transform_points(point)) - point) < 1e-8


@given(transforms, transforms, points)
def test_composition_applies_inner_transform_first(outer, inner, point):
    assert (
        abs(outer.compose_with(inner).transform_points(point) - outer.transform_points(inner.transform_points(point)))
        < 1e-6
    )


@given(transforms)
def test_template_fit_recovers_transform(transform):
    shape = np.array([-0.5, 0.5, 1.1j, 0.2 + 2j])
    np.testing.assert_allclose(
        ShapeTemplate(shape).fit_transform(transform.transform_points(shape)), transform, atol=1e-8
    )


def test_grid_coordinates_and_pair_conversion():
    pairs = points_to_pairs(create_grid(2, 3, 2, centre=10 + 5j))
    assert pairs.tolist() == [[[8, 4], [10, 4], [12, 4]], [[8, 6], [10, 6], [12, 6]]]
    assert pairs_to_points(pairs)[1, 2] == 12 + 6j
