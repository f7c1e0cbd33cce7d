"""Draws Tenon's speed-ups as an SVG: for each model and number of threads, a bar from zero."""

import math
from collections.abc import Iterator

from .contenders import CONTENDERS
from .goals import cases, on_threads, speedup
from .results import Record

WIDTH, LEFT, RIGHT, TOP, BOTTOM = 760, 130, 140, 60, 34
BAR, GAP = 13, 9
COLOURS = ["#1f5fa8", "#e69f00", "#009e73", "#cc79a7"]  # distinct with any colour vision


def text(x: float, y: float, words: str, anchor: str = "start", size: int = 11) -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" font-size="{size}">{words}</text>'


def box(x: float, y: float, width: float, height: float, colour: str) -> str:
    return f'<rect x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height}" fill="{colour}"/>'


def axis(most: float, scale: float, bottom: int) -> Iterator[str]:
    step = 0.25 if most <= 2 else 0.5 if most <= 4 else 1
    for tick in (step * count for count in range(int(most / step) + 1)):
        yield box(LEFT + scale * tick, TOP, 1, bottom - TOP, "#333" if tick == 1 else "#e4e4e4")
        yield text(LEFT + scale * tick, bottom + 16, f"{tick:g}&#215;", "middle")


def chart(results: Record) -> str:
    rows: dict[str, dict[str, Record]] = {}
    for name, threads, case in cases(results):
        if case["fastest"]:
            rows.setdefault(name, {})[threads] = case
    counts = sorted({threads for row in rows.values() for threads in row}, key=int)
    colours = {threads: COLOURS[index % len(COLOURS)] for index, threads in enumerate(counts)}
    largest = max([1, *(speedup(case) for row in rows.values() for case in row.values())])
    most = math.ceil(2 * largest) / 2
    scale = (WIDTH - LEFT - RIGHT) / most

    parts = [text(LEFT, 24, "Tenon's speed-up over the fastest peer; longer is better", size=14)]
    for index, (threads, colour) in enumerate(colours.items()):
        x = LEFT + 90 * index
        parts += [box(x, 37, 10, 10, colour), text(x + 15, 46, on_threads(threads))]
    y = TOP + GAP
    for name, row in rows.items():
        parts.append(text(LEFT - 8, y + BAR * len(row) / 2 + 4, name, "end", size=12))
        for threads, case in row.items():
            label = f"{speedup(case):.2f}&#215; {CONTENDERS[case['fastest']].title}"
            parts.append(box(LEFT, y, scale * speedup(case), BAR - 1, colours[threads]))
            parts.append(text(LEFT + scale * max(1, speedup(case)) + 6, y + BAR - 3, label))
            y += BAR
        y += GAP
    size = f'width="{WIDTH}" height="{y + BOTTOM}" viewBox="0 0 {WIDTH} {y + BOTTOM}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif">'
    background = box(0, 0, WIDTH, y + BOTTOM, "#fff")
    return "\n".join([opening, background, *axis(most, scale, y), *parts, "</svg>\n"])
