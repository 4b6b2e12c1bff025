import ast
import re
from pathlib import Path
from string import Formatter

import pytest

import sumsq
from sumsq.messages import Message, catalogue, listed, speaking
from sumsq.messages.catalogue import topics
from sumsq.messages.korean import particle

SOURCE = Path(sumsq.__file__).parent


def blanks(template):
    parts = template if isinstance(template, list) else [template]
    return {name for part in parts for _, name, _, _ in Formatter().parse(part) if name}


def test_both_languages_have_the_same_topics():
    assert sorted(path.stem for path in (SOURCE / "messages" / "ko").iterdir()) == topics()


@pytest.mark.parametrize("topic", topics())
def test_the_catalogues_match(topic):
    english, korean = (catalogue(topic, lang).templates for lang in ("en", "ko"))
    assert english.keys() == {key for key in korean if not key.startswith("dates.")}
    for key, template in english.items():
        assert blanks(template) == blanks(korean[key]), key
        if isinstance(template, str) and re.search(
            "[a-z]{3} [a-z]{2}", re.sub(r"\{.*?\}|\$.*?\$", "", template)
        ):
            assert re.search("[가-힣]", korean[key]), key


def calls():
    """Each call in the source whose first argument is the key of a message, with the names of its facts."""
    for path in SOURCE.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Call) and re.fullmatch(r"Message|\w+\.of", ast.unparse(node.func)):
                key = node.args[0].value if node.args and isinstance(node.args[0], ast.Constant) else None
                if isinstance(key, str) and re.fullmatch(r"\w+(\.\w+)+", key):
                    yield path.name, key, {keyword.arg for keyword in node.keywords}


def test_every_message_in_the_source_has_a_sentence_and_its_facts():
    found = list(calls())
    assert len(found) > 30
    for file, key, facts in found:
        topic, _, name = key.partition(".")
        wanted = blanks(catalogue(topic, "en").templates[name])
        assert None in facts or wanted - {"row"} <= facts, (file, key)


@pytest.mark.parametrize(
    ("closed", "expected"),
    [
        ("은", "'경력'은 '소계'는 x는 x1은 x2는 'income'은 'height'는 log(인구수)는 'total'은"),
        ("이", "'키(cm)'가 '연봉(달러)'이 '비율(%)'이 `키[cm]`가 '면적(㎡(총))'이"),
        ("이", "'(주)삼성'이 '(0,10]'이 1%가 R²이"),
        ("으로", "연봉으로 서울로 나이로 0.3으로 0.7로 12로"),
    ],
)
def test_particles(closed, expected):
    words = [re.sub("(은|는|이|가|으로|로)$", "", each) for each in expected.split()]
    assert " ".join(word + particle(word, closed) for word in words) == expected


def test_a_message_inside_another_takes_its_language():
    message = Message("notes.warning.missing", count=1, columns=listed("abcd", 2))
    assert str(message) == "1 row was left out for a missing value in 'a', 'b' and 2 more."
    with speaking("ko"):
        assert str(message) == "'a', 'b' 외 2개에 결측값이 있는 관측치 1개를 제외했습니다."


@pytest.mark.parametrize("topic", topics())
def test_korean_has_one_term_for_each_idea(topic):
    others = "반응변수|설명변수|실제값|레버리지|규제|숫자형|데이터(?!프레임)"
    others += "|교차 검증|제약 조건|(?<![a-z])[pt] 값|만큼 크면"
    assert not re.findall(others, str(catalogue(topic, "ko").templates))


def test_a_large_multiple_is_written_out():
    y = [i % 2 + 600 * (i == 9) for i in range(40)]
    with speaking("ko"):
        assert re.search(r"표준오차의 약 1,\d\d0배", " ".join(sumsq.ols(x=range(40), y=y).notes))
