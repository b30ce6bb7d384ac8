"""Paints the inside of a mouth that is more open than in the reference frame."""

from collections.abc import Sequence

import numpy as np

from facestream.geometry import Floats, Pixels, Points

_UPPER_LIP, _LOWER_LIP = [60, 61, 62, 63, 64], [60, 67, 66, 65, 64]
_MIN_GAP_MM, _FADE_MM = 2.0, 6.0  # the painting fades in as the gap grows beyond the reference's
_TEETH_HEIGHT_MM, _TEETH_HALF_WIDTH_MM, _EDGE_WIDTH_MM = 8.0, 22.0, 2.0
_SHADOW_HEIGHT_MM = 14.0  # from the teeth down to the tongue
# Of the cavity, the tongue and the teeth: luma relative to the skin's, and chroma relative to the lips'.
_RELATIVE_LUMA, _RELATIVE_CHROMA = np.array([0.45, 0.7, 1.0]), np.array([0.45, 0.75, 0.25])
_MIN_TEETH_LUMA, _MAX_LUMA, _NEUTRAL_CHROMA = 0.45, 235, 128  # the first is relative to the frame's brightest pixels


class MouthPainter:
    """Draws the upper teeth, a dark cavity and a tongue, in colours derived from the reference's skin and lips."""

    def __init__(self, planes: Sequence[Pixels], reference_nodes: Points, pixels_per_mm: float) -> None:
        self._pixels_per_mm, luma = pixels_per_mm, planes[0]
        self._reference_gap_mm = max(self._measure_gap_mm(reference_nodes), 0.0)
        skin_points = 0.6 * reference_nodes[[2, 14, 29, 30]] + 0.4 * reference_nodes[30]
        lip_points = (reference_nodes[56:59] + reference_nodes[66]) / 2
        lumas = _RELATIVE_LUMA * _sample_median(luma, luma, skin_points)
        lumas[-1] = max(lumas[-1], _MIN_TEETH_LUMA * np.percentile(luma, 99))  # teeth do not darken with the skin
        self._colours = [np.minimum(lumas, _MAX_LUMA)]
        for plane in planes[1:]:
            chroma = _sample_median(plane, luma, lip_points) - _NEUTRAL_CHROMA
            self._colours.append(_NEUTRAL_CHROMA + _RELATIVE_CHROMA * chroma)

    def paint_mouth(self, planes: Sequence[Pixels], nodes: Points) -> None:
        """Paint between the inner lips of `nodes`, in place."""
        gap_mm = self._measure_gap_mm(nodes)
        opacity = min((gap_mm - self._reference_gap_mm - _MIN_GAP_MM) / _FADE_MM, 1.0)
        if not opacity > 0:
            return
        opacity *= 1 - self._reference_gap_mm / gap_mm
        centre, axis = (nodes[60] + nodes[64]) / 2, self._compute_axis(nodes)
        upper, lower = (nodes[_UPPER_LIP] - centre) / axis, (nodes[_LOWER_LIP] - centre) / axis
        for plane, (cavity, tongue, teeth) in zip(planes, self._colours, strict=True):
            scale_y, scale_x = np.divide(planes[0].shape, plane.shape)
            rows = _compute_range(nodes[60:68].imag / scale_y, plane.shape[0])
            columns = _compute_range(nodes[60:68].real / scale_x, plane.shape[1])
            y, x = np.ogrid[rows, columns]
            local = ((x + 0.5) * scale_x - 0.5 + 1j * ((y + 0.5) * scale_y - 0.5) - centre) / axis
            below_lip = local.imag - np.interp(local.real, upper.real, upper.imag)
            above_lip = np.interp(local.real, lower.real, lower.imag) - local.imag
            lateral_weight = _clip_to_unit(2 - 2 * abs(local.real) / _TEETH_HALF_WIDTH_MM)
            teeth_weight = lateral_weight * _clip_to_unit((_TEETH_HEIGHT_MM - below_lip) / _EDGE_WIDTH_MM)
            tongue_weight = lateral_weight * _clip_to_unit((below_lip - _TEETH_HEIGHT_MM) / _SHADOW_HEIGHT_MM)
            colour = cavity + teeth_weight * (teeth - cavity) + tongue_weight * (tongue - cavity)
            alpha = opacity * _clip_to_unit(np.minimum(below_lip, above_lip) / _EDGE_WIDTH_MM)
            region = plane[rows, columns]
            region[:] = np.rint(region + alpha * (colour - region))

    def _compute_axis(self, nodes: Points) -> complex:
        return self._pixels_per_mm * np.exp(1j * np.angle(nodes[64] - nodes[60]))

    def _measure_gap_mm(self, nodes: Points) -> float:
        return float(((nodes[66] - nodes[62]) / self._compute_axis(nodes)).imag)


def _clip_to_unit(values: Floats) -> Floats:
    return np.minimum(np.maximum(values, 0), 1)


def _compute_range(coordinates: Floats, size: int) -> slice:
    return slice(min(max(int(coordinates.min()) - 1, 0), size), min(max(int(coordinates.max()) + 2, 0), size))


def _sample_median(plane: Pixels, luma: Pixels, points: Points) -> float:
    """Return the median of `plane` at `points`, which are in the pixels of `luma`."""
    rows = np.clip(points.imag * plane.shape[0] / luma.shape[0], 0, plane.shape[0] - 1).astype(int)
    columns = np.clip(points.real * plane.shape[1] / luma.shape[1], 0, plane.shape[1] - 1).astype(int)
    return float(np.median(plane[rows, columns]))
