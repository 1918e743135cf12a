"""A call's colour must never be taken for its state."""

import colorsys
import itertools

import pytest

from chatapp.render.transcript.trace import HUES

OF_CALLS = "--tint", "--tint-ink", "--tint-line", "--tint-bar"
OF_STATES = "--good", "--bad", "--bad-bar", "--bad-wash", "--wary", "--wary-line", "--wary-wash"
LEAST_DEGREES = 40  # On the colour wheel, where red and yellow are 60 apart.

RGB = """([className, property]) => {
    const probe = document.body.appendChild(document.createElement("i"));
    probe.className = className;
    probe.style.backgroundColor = `var(${property})`;
    return getComputedStyle(probe).backgroundColor.match(/[\\d.]+/g).slice(0, 3).map(Number);
}"""


def degrees(page, property_, class_name=""):
    rgb = page.evaluate(RGB, [class_name, property_])
    assert max(rgb) - min(rgb) > 10, f"{class_name} {property_} is grey, or isn't set"
    return 360 * colorsys.rgb_to_hsv(*rgb)[0]


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_no_colour_of_a_call_is_near_that_of_success_failure_or_a_warning(page, scheme):
    page.emulate_media(color_scheme=scheme)
    calls = {(n, name): degrees(page, name, f"hue-{n}") for n in range(HUES) for name in OF_CALLS}
    states = {name: degrees(page, name) for name in OF_STATES}
    too_near = [
        (call, state)
        for call, state in itertools.product(calls, states)
        if not LEAST_DEGREES <= abs(calls[call] - states[state]) <= 360 - LEAST_DEGREES
    ]
    assert too_near == []
