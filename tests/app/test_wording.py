"""The page names its controls where a sentence names options."""

import re

import pytest

from sumsq.api.page import REMEDIES
from sumsq.app.calls import flag
from sumsq.app.wording import CONTROLS, for_the_page
from sumsq.messages import Message, catalogue, speaking


@pytest.mark.parametrize(
    ("lang", "expected"),
    [
        ("en", "“Clusters: area (m2), a”, “Standard errors: For few"),
        ("ko", "“군집: area (m2), a”, “표준오차: 군집이"),
    ],
)
def test_a_remedy(lang, expected):
    option = "cluster=['area (m2)', 'a'], vcov='CR2' (--cluster \"area (m2)\" --cluster a --vcov CR2)"
    with speaking(lang):
        text = for_the_page(str(Message("doubts.use", option=option)))
    assert expected in text and "--" not in text


def test_a_particle_suits_the_label():
    with speaking("ko"):
        assert "“군집”을 지정하세요" in for_the_page(str(Message("options.no_cluster")))


def test_a_users_name_is_left_alone():
    sentence = "There is no column 'Skill (in Python, 1-5)', nor '--time'."
    assert for_the_page(sentence) == sentence


@pytest.mark.parametrize("lang", ["en", "ko"])
def test_no_flag_of_a_control_is_left(lang):
    flags = "|".join(map(flag, CONTROLS))
    with speaking(lang):
        for topic in "text", "notes", "doubts", "formula", "options", "combining", "time", "choosing":
            for template in catalogue(topic).templates.values():
                assert not re.search(rf"({flags})(?![a-z-])", for_the_page(str(template)))


@pytest.mark.parametrize("lang", ["en", "ko"])
def test_a_button_does_what_its_note_says(lang):
    for key, vcov in REMEDIES.items():
        assert f"vcov={vcov!r}" in catalogue("notes", lang).templates[key.removeprefix("notes.")]
