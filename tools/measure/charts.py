"""Small SVG line charts. The steps of x are evenly spaced, and y is logarithmic: the series lie decades apart."""

from dataclasses import dataclass, field
from html import escape
from itertools import cycle
from math import ceil, floor, log10

WIDTH, HEIGHT = 640, 340
LEFT, RIGHT, TOP, BOTTOM = 64, 616, 72, 292
INSET = 24  # keeps the first and last points' figures clear of the frame
COLOURS = ("#0b62c4", "#6b6b6b", "#c8500a", "#1a8a4a", "#8a3fb0")
LETTER_WIDTH = 6.5


@dataclass
class Chart:
    title: str
    x_title: str
    y_title: str
    series: dict[str, dict[str, float]] = field(default_factory=dict)  # by name, then by step of x

    def add(self, name: str, step: str, value: float) -> None:
        if value > 0:
            self.series.setdefault(name, {})[step] = value


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _text(x: float, y: float, words: str, attributes: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}"{attributes}>{escape(words)}</text>'


class _Plot:
    def __init__(self, chart: Chart) -> None:
        self.steps = list(dict.fromkeys(step for points in chart.series.values() for step in points))
        values = [value for points in chart.series.values() for value in points.values()]
        self.low = floor(log10(min(values)))
        self.high = max(ceil(log10(max(values))), self.low + 1)

    def x(self, step: str) -> float:
        return LEFT + INSET + (RIGHT - LEFT - 2 * INSET) * self.steps.index(step) / max(len(self.steps) - 1, 1)

    def y(self, value: float) -> float:
        return BOTTOM - (BOTTOM - TOP) * (log10(value) - self.low) / (self.high - self.low)

    def axes(self) -> list[str]:
        parts = [_text(self.x(step), BOTTOM + 18, step) for step in self.steps]
        for value in (10.0**power for power in range(self.low, self.high + 1)):
            parts.append(f'<path d="M{LEFT} {self.y(value):.0f}H{RIGHT}" stroke="#ddd"/>')
            parts.append(_text(LEFT - 6, self.y(value) + 4, figure(value), ' text-anchor="end"'))
        return parts

    def line(self, points: dict[str, float], colour: str) -> list[str]:
        places = [(self.x(step), self.y(value), value) for step, value in points.items()]
        path = " ".join(f"{x:.0f},{y:.0f}" for x, y, _ in places)
        parts = [f'<polyline points="{path}" fill="none" stroke="{colour}" stroke-width="2"/>']
        for x, y, value in places:
            parts.append(f'<circle cx="{x:.0f}" cy="{y:.0f}" r="3"/>' + _text(x, y - 7, figure(value)))
        return parts


def svg(chart: Chart) -> str:
    plot = _Plot(chart)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{HEIGHT}" viewBox="0 0 {WIDTH} {HEIGHT}" '
        'font-family="sans-serif" font-size="12" text-anchor="middle">',
        f'<title>{escape(chart.title)}</title><rect width="{WIDTH}" height="{HEIGHT}" fill="#fff"/>',
        _text(WIDTH / 2, 22, chart.title, ' font-size="15" font-weight="bold"'),
        _text((LEFT + RIGHT) / 2, HEIGHT - 10, chart.x_title),
        _text(-(TOP + BOTTOM) / 2, 16, f"{chart.y_title}, log scale", ' transform="rotate(-90)"'),
        *plot.axes(),
    ]
    legend = float(INSET)
    for (name, points), colour in zip(chart.series.items(), cycle(COLOURS)):
        parts += [f'<g fill="{colour}">', _text(legend, 44, f"● {name}", ' text-anchor="start"')]
        parts += [*plot.line(points, colour), "</g>"]
        legend += (len(name) + 3) * LETTER_WIDTH
    return "\n".join([*parts, "</svg>", ""])
