"""The report's charts, as inline SVG."""

from collections.abc import Iterator, Sequence
from html import escape
from itertools import cycle

from lesion_edge.evaluation.results import ModelScores
from lesion_edge.evaluation.tables import METRIC_LABELS, main_metric

# Okabe and Ito's, which differ for colour-blind people too.
_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00")
_SIDE, _TICKS = 240, 5
_AREA_LIMITS = (1, 2.5, 5, 10, 25, 50, 100)  # per cent
_Points = list[tuple[float, float]]


def charts(results: Sequence[ModelScores]) -> Iterator[str]:
    metric = main_metric(results[0])
    label, ranked, areas, rated = METRIC_LABELS[metric], [], [], []
    for scores in results:
        values, images = sorted(scores.values[metric]), scores.images.values()
        ranked.append([((n + 0.5) / len(values), value) for n, value in enumerate(values)])
        counts = [(c := each.counts, max(1, c.tp + c.fp + c.fn + c.tn) / 100) for each in images]
        areas.append([((c.tp + c.fn) / unit, (c.tp + c.fp) / unit) for c, unit in counts])
        rated.append([(i.confidence, i.jaccard) for i in images if i.confidence is not None])
    largest = max(max(point) for points in areas for point in points)
    limit = next((limit for limit in _AREA_LIMITS if limit >= largest), 100)
    yield _scatter(ranked, "Fraction of images, worst first", label)
    yield _scatter(areas, "Reference area, % of image", "Predicted area, % of image", limit, True)
    if any(rated):
        yield _scatter(rated, "Confidence", "Jaccard (IoU)", has_diagonal=True)


def legend(results: Sequence[ModelScores]) -> str:
    pairs = zip(results, cycle(_COLOURS))
    return " &nbsp; ".join(f'<b style="color:{c}">●</b> {escape(r.name)}' for r, c in pairs)


def _scatter(
    series: Sequence[_Points],
    x_label: str,
    y_label: str,
    limit: float = 1,
    has_diagonal: bool = False,
) -> str:
    """Both axes run from 0 to `limit`."""
    parts, scale = [], _SIDE / limit
    for tick in range(_TICKS + 1):
        at, text = _SIDE * tick // _TICKS, f"{limit * tick / _TICKS:g}"
        parts += [
            f'<path d="M{at} 0V{_SIDE}M0 {at}H{_SIDE}" stroke="#8884"/>',
            f'<text x="{at}" y="{_SIDE + 15}">{text}</text>',
            f'<text x="-6" y="{_SIDE - at + 4}" text-anchor="end">{text}</text>',
        ]
    if has_diagonal:
        parts.append(f'<path d="M0 {_SIDE}L{_SIDE} 0" stroke="#888" stroke-dasharray="4"/>')
    for points, colour in zip(series, cycle(_COLOURS)):
        dots = "".join(f"M{x * scale:.1f} {_SIDE - y * scale:.1f}h0" for x, y in points)
        parts.append(
            f'<path d="{dots}" stroke="{colour}" stroke-width="4" stroke-linecap="round" '
            'opacity=".7"/>'
        )
    return (
        f'<svg viewBox="-48 -10 {_SIDE + 62} {_SIDE + 50}" role="img" fill="currentColor" '
        f'aria-label="{y_label} against {x_label}" font-size="11" text-anchor="middle">'
        f'{"".join(parts)}<text x="{_SIDE // 2}" y="{_SIDE + 33}">{x_label}</text>'
        f'<text transform="translate(-36 {_SIDE // 2}) rotate(-90)">{y_label}</text></svg>'
    )
