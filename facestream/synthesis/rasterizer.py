"""Interpolates values over the triangles of a mesh."""

import math

from facestream.geometry import Floats, Points
from facestream.head_model.model import Indices
from facestream.jit.compiler import jit_kernel


@jit_kernel
def rasterize_triangles(nodes: Points, values: Floats, triangles: Indices, output: Floats) -> None:
    """Write the linear interpolation of `values` to each pixel whose centre lies in a triangle. Later triangles win.

    `nodes` are in pixels, `values` has shape (channel_count, node_count), and `output` (channel_count, height, width).
    """
    height, width = output.shape[1:]
    for triangle in range(len(triangles)):
        first, second, third = triangles[triangle, 0], triangles[triangle, 1], triangles[triangle, 2]
        a, b, c = nodes[first], nodes[second], nodes[third]
        area = ((b - a).conjugate() * (c - a)).imag
        if not abs(area) > 1e-9:
            continue
        top, bottom = max(min(a.imag, b.imag, c.imag), 0.0), min(max(a.imag, b.imag, c.imag), height - 1.0)
        for y in range(math.ceil(top), math.floor(bottom) + 1):
            left, right = math.inf, -math.inf
            for start, end in ((a, b), (b, c), (c, a)):
                if (start.imag - y) * (end.imag - y) <= 0 and start.imag != end.imag:
                    x = start.real + (y - start.imag) * (end.real - start.real) / (end.imag - start.imag)
                    left, right = min(left, x), max(right, x)
            left, right = max(left - 1e-7, 0.0), min(right + 1e-7, width - 1.0)
            if left > right:
                continue
            begin, stop = math.ceil(left), math.floor(right) + 1
            for channel in range(len(values)):
                value = values[channel, first]
                gradient = (
                    (values[channel, third] - value) * (b - a) - (values[channel, second] - value) * (c - a)
                ) * (1j * (1 / area))
                value += gradient.real * (begin - a.real) + gradient.imag * (y - a.imag)
                row = output[channel, y, begin:stop]
                for index in range(len(row)):
                    row[index] = value + gradient.real * index
