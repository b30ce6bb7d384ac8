"""Line charts, side by side in one SVG image."""

import math
from collections.abc import Iterator, Mapping, Sequence
from html import escape
from typing import NamedTuple

COLOURS = ("#0b6fc2", "#d9590b", "#2b8a3e", "#9c36b5")
_WIDTH, _HEIGHT, _LEFT, _TOP, _RIGHT, _BOTTOM = 380, 310, 56, 54, 364, 262


class Chart(NamedTuple):
    title: str
    x_label: str
    y_label: str
    lines: Mapping[str, Sequence[tuple[float, float]]]
    logarithmic: bool = False  # applies to the x axis


def render_svg(charts: Sequence[Chart]) -> str:
    """Return an SVG document with one panel for each of `charts`."""
    panels = (
        f'<g transform="translate({_WIDTH * n})">\n{"".join(_generate_svg_elements(chart))}</g>\n'
        for n, chart in enumerate(charts)
    )
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH * len(charts)}" height="{_HEIGHT}"'
        ' font-family="sans-serif" font-size="12" text-anchor="middle" fill="#222">\n'
        f'<rect width="100%" height="100%" fill="white"/>\n{"".join(panels)}</svg>\n'
    )


def _compute_ticks(low: float, high: float, logarithmic: bool) -> list[float]:
    """Return tick values at multiples of 1, 2 or 5 that span `low` to `high`."""
    if logarithmic:
        decades = range(math.floor(math.log10(low)) - 1, math.ceil(math.log10(high)) + 2)
        ticks = [digit * 10.0**decade for decade in decades for digit in (1, 2, 5)]
        return ticks[sum(tick < low for tick in ticks) - 1 : sum(tick <= high for tick in ticks) + 1]
    min_step = (high - low) / 6 or 1
    step = min(
        step for digit in (1, 2, 5, 10) if (step := digit * 10.0 ** math.floor(math.log10(min_step))) >= min_step
    )
    return [step * count for count in range(math.floor(low / step), math.floor(high / step) + 2)]


def _generate_svg_elements(chart: Chart) -> Iterator[str]:
    xs, ys = zip(*(point for line in chart.lines.values() for point in line), strict=True)
    x_ticks, y_ticks = _compute_ticks(min(xs), max(xs), chart.logarithmic), _compute_ticks(min(ys), max(ys), False)
    scale = math.log if chart.logarithmic else float

    def format_x(value: float) -> str:
        fraction = (scale(value) - scale(x_ticks[0])) / (scale(x_ticks[-1]) - scale(x_ticks[0]))
        return f"{_LEFT + fraction * (_RIGHT - _LEFT):.1f}"

    def format_y(value: float) -> str:
        return f"{_BOTTOM + (value - y_ticks[0]) / (y_ticks[-1] - y_ticks[0]) * (_TOP - _BOTTOM):.1f}"

    middle = (_LEFT + _RIGHT) // 2
    yield f'<text x="{middle}" y="20" font-size="14" font-weight="bold">{escape(chart.title)}</text>\n'
    yield f'<text x="{middle}" y="{_BOTTOM + 36}">{escape(chart.x_label)}</text>\n'
    yield f'<text transform="translate(16 {(_TOP + _BOTTOM) // 2}) rotate(-90)">{escape(chart.y_label)}</text>\n'
    for tick in x_ticks:
        yield f'<path d="M{format_x(tick)} {_TOP}V{_BOTTOM}" stroke="#ddd"/>'
        yield f'<text x="{format_x(tick)}" y="{_BOTTOM + 16}">{tick:g}</text>\n'
    for tick in y_ticks:
        yield f'<path d="M{_LEFT} {format_y(tick)}H{_RIGHT}" stroke="#ddd"/>'
        yield f'<text x="{_LEFT - 6}" y="{format_y(tick)}" dy="4" text-anchor="end">{tick:g}</text>\n'
    for index, ((name, line), colour) in enumerate(zip(chart.lines.items(), COLOURS, strict=False)):
        left = _LEFT + (index + 0.5) * (_RIGHT - _LEFT) / len(chart.lines)
        yield f'<text x="{left:.0f}" y="42" fill="{colour}">&#9679; {escape(name)}</text>\n'
        points = " ".join(f"{format_x(x)},{format_y(y)}" for x, y in line)
        yield f'<polyline points="{points}" fill="none" stroke="{colour}" stroke-width="2"/>\n'
        yield "".join(f'<circle cx="{format_x(x)}" cy="{format_y(y)}" r="3" fill="{colour}"/>' for x, y in line) + "\n"
