"""Korean particles, whose form depends on the last sound of the word before them."""

import re
import unicodedata

INTERCEPT = "절편"  # as a sentence names that term, and as a user may

# The form after a consonant, and the form after a vowel.
PARTICLES = {
    "은": "는",
    "이": "가",
    "을": "를",
    "과": "와",
    "으로": "로",
    "이고": "고",
    "이나": "나",
    "이라는": "라는",
}
# Digits, single letters and English words whose Korean reading ends in ㄹ, or in another consonant.
RIEUL = r"([178]|\b[lr]|le?)$"
CONSONANT = r"([036]|[mn]e?|ng|ck|[^aeiou][aeiou][bkpt])$"
# A bracket after a word is not read out, so the particle follows the word: '키(cm)'가.
ASIDE = re.compile(r"(?<=[\w'`])\s?(\([^()]*\)|\[[^\[\]]*\]|（[^（）]*）)")


def particle(word: str, closed: str) -> str:
    """The form of a particle that follows a word, given its form after a consonant.

    >>> particle("'경력'", "은"), particle("인구수", "이"), particle("1.27", "으로"), particle("x^2", "을")
    ('은', '가', '로', '를')
    """
    spoken = unicodedata.normalize("NFC", word).lower().replace("%", "퍼센트").replace("²", "제곱")
    while ASIDE.search(spoken):
        spoken = ASIDE.sub("", spoken)
    spoken = re.sub(r"[\W_]+$", "", spoken)
    if "가" <= spoken[-1:] <= "힣":
        final = (ord(spoken[-1]) - ord("가")) % 28
        rieul, other = final == 8, final not in (0, 8)
    else:
        rieul, other = bool(re.search(RIEUL, spoken)), bool(re.search(CONSONANT, spoken))
    return closed if other or (rieul and closed != "으로") else PARTICLES[closed]
