"""A bar chart, drawn with Pillow because Tooltrail has that already. Any library that saves a PNG will do."""

import io
import textwrap

from PIL import Image, ImageDraw, ImageFont

WIDTH = 1200
TOP = 100
ROW = 56
BARS_START = 380
LONGEST_BAR = 620


def bar_chart(title: str, bars: list[tuple[str, float]]) -> bytes:
    picture = Image.new("RGB", (WIDTH, TOP + ROW * len(bars) + 20), "white")
    saved = io.BytesIO()
    draw = ImageDraw.Draw(picture)
    font = ImageFont.load_default(26)
    draw.text((30, 30), textwrap.shorten(title, 65, placeholder="..."), "black", ImageFont.load_default(32))
    largest = max(value for _, value in bars) or 1
    for index, (label, value) in enumerate(bars):
        middle = TOP + ROW * index + ROW / 2
        end = BARS_START + LONGEST_BAR * value / largest
        short = label if len(label) <= 24 else f"{label[:21]}..."
        draw.text((BARS_START - 16, middle), short, "black", font, anchor="rm")
        draw.rectangle((BARS_START, middle - 18, end, middle + 18), "#5b7fc7")
        draw.text((end + 12, middle), f"{round(value, 2):,}", "black", font, anchor="lm")
    picture.save(saved, "PNG")
    return saved.getvalue()
