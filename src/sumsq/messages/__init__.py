"""Everything that sumsq says, as keys and facts. The sentences are in `en/` and `ko/`, by topic."""

from sumsq.messages.catalogue import LANGUAGES, Catalogue, catalogue, filled, language, speaking
from sumsq.messages.errors import (
    NotOffered,
    SumsqError,
    SumsqWarning,
    Unavailable,
    announce,
    available,
    check_choice,
    check_language,
    set_language,
    warn,
)
from sumsq.messages.figures import UNDEFINED, equals_probability, figure, probability
from sumsq.messages.message import Message, Text, joined, listed, nearest_names, roughly, suggestion
from sumsq.messages.terminal import printable, quoted, width

__all__ = [
    "LANGUAGES",
    "UNDEFINED",
    "Catalogue",
    "Message",
    "NotOffered",
    "SumsqError",
    "SumsqWarning",
    "Text",
    "Unavailable",
    "announce",
    "available",
    "catalogue",
    "check_choice",
    "check_language",
    "equals_probability",
    "figure",
    "filled",
    "joined",
    "language",
    "listed",
    "nearest_names",
    "printable",
    "probability",
    "quoted",
    "roughly",
    "set_language",
    "speaking",
    "suggestion",
    "warn",
    "width",
]
