"""From a tab's choices to a call of sumsq."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields
from functools import cached_property
from itertools import combinations
from typing import Any, NamedTuple, Self
from urllib.parse import parse_qs, urlencode

from sumsq.api.page import Chronology, ColumnSurvey, Note, spelled, text_literal
from sumsq.app.calls import OBJECTIVES, Call, Options
from sumsq.messages import Message, SumsqError, joined, listed, quoted
from sumsq.sources.options import ReadOptions

READING = tuple(field.name for field in fields(ReadOptions))
COUNTS = ("skip", "header", "footer")
SHAPES = {"plain": "{0}", "log": "log({0})", "square": "{0}", "centre": "center({0})", "levels": "C({0})"}
COVARIANCES = ("HC3", "HC1", "CR2", "HAC", "DK")
SCALED = "classical"  # a further choice under known errors
COMPARISONS = {"==": "=", "!=": "≠", ">": ">", ">=": "≥", "<": "<", "<=": "≤"}
NOT_OF_THE_MODEL = ("kept", "open", "lang", "blamed", "new", "groups")  # the starts of those choices' names
SECOND = "newfile:"  # starts the names of the second file's reading options
NUMBER = re.compile(r" *[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)? *", re.ASCII)
# In place of a column of time. No column's name starts with a space.
OLDEST_FIRST, NEWEST_FIRST = " oldest", " newest"
DIRECTIONS = {OLDEST_FIRST: 1, NEWEST_FIRST: -1}
BETWEEN_PARTS = "\t"  # of a time that is in several columns
ASKS_FOR_UNITS = re.compile(r"\||\b(diff|lag|lead)\(")  # as sumsq does of a formula with effects or lags
SEARCHING = ("select", "segmented")  # the methods that need a term to search along, and take no `sunab`
MAX_OFFERS = 3  # of times and units
MAX_PAIRED = 8  # predictors, beyond which their products are not listed


@dataclass(frozen=True)
class Choices:
    """The values of a tab's controls, by name. An empty one is left out."""

    values: Mapping[str, Sequence[str]]

    @classmethod
    def of(cls, query: str) -> Self:
        return cls(parse_qs(query))

    def __getitem__(self, name: str) -> str:
        return next(iter(self.all(name)), "")

    def all(self, name: str) -> Sequence[str]:
        return self.values.get(name, ())

    @property
    def of_the_model(self) -> str:
        """A query that makes the same model again."""
        kept = sorted(name for name in self.values if not name.startswith(NOT_OF_THE_MODEL))
        return urlencode([(name, self.values[name]) for name in kept], doseq=True)

    @property
    def of_the_second_file(self) -> "Choices":
        """Those on how it is read, under the names that the first file's have."""
        own = (name for name in self.values if name.startswith(SECOND))
        return Choices({name.removeprefix(SECOND): self.values[name] for name in own})

    @property
    def reading(self) -> Options:
        """The options of `sumsq.read`."""
        given: dict[str, Any] = {name: self[name] for name in READING if self[name]}
        given |= {name: int(self[name]) for name in COUNTS if self[name].isdecimal()}
        if self["missing"].strip():
            given["missing"] = tuple(re.split(r",?\s+", self["missing"].strip()))
        return tuple(given.items())


class Pair(NamedTuple):
    """Two predictors whose product may be a term."""

    key: str
    first: str
    second: str


@dataclass(frozen=True)
class ModelChoices:
    """The choices that make a model, as far as they suit a table's columns."""

    choices: Choices
    chronology: Chronology

    @property
    def columns(self) -> Mapping[str, ColumnSurvey]:
        return self.chronology.columns

    @property
    def response(self) -> str:
        return self.choices["y"] if self.choices["y"] in self.columns else ""

    @property
    def predictors(self) -> list[str]:
        return [name for name in self.columns if name in self.choices.all("x") and name != self.response]

    @property
    def is_typed(self) -> bool:
        return bool(self.choices["formula"].strip())

    @property
    def breakable(self) -> list[str]:
        """The columns along which a line may break."""
        names = self.columns if self.is_typed else self.predictors
        return [name for name in names if self.columns[name].kind != "category" and not self._is_trend(name)]

    def shapes_for(self, name: str) -> list[str]:
        """The forms that a predictor may take. An effect has a constant for each level, and no row."""
        kind = self.columns[name].kind
        return (
            [*SHAPES, "effect"]
            if kind == "number"
            else ["plain", "effect"]
            if kind == "category"
            else ["plain"]
        )

    def shape(self, name: str) -> str:
        chosen = self.choices[f"shape:{name}"]
        return chosen if chosen in self.shapes_for(name) else "plain"

    @property
    def _in_terms(self) -> list[str]:
        return [name for name in self.predictors if self.shape(name) != "effect"]

    @cached_property
    def time(self) -> str:
        """The one that was chosen. Changes need one, and so take any column that is plainly the time."""
        if self.choices["time"] or not self.choices["changes"]:
            return self.choices["time"]
        if (clock := self.chronology.plain_time(self.predictors, self.response)) is None:
            return ""
        if clock.is_even and not self.chronology.is_text(clock.time):
            return BETWEEN_PARTS.join(clock.time)
        return {1: OLDEST_FIRST, -1: NEWEST_FIRST}.get(clock.direction, "")

    @property
    def takes_changes(self) -> bool:
        return bool(self.choices["changes"]) and not self.is_typed

    @property
    def question_of_order(self) -> Message | None:
        """Why it is not yet known which row follows which. A guess could reverse a trend."""
        if self.time in DIRECTIONS:
            objection = self.objection(self.time, self.chronology)
            return objection and joined(objection, Message("app.error.choose_time"))
        return Message("app.error.order") if self.takes_changes and not self.time else None

    def objection(self, order: str, rows: Chronology) -> Message | None:
        """What some rows show against their being in an order, unless the user has insisted on that."""
        if self.choices["insist"] == order:
            return None
        unit = self.choices["panel"] if self.choices["panel"] in rows.columns else None
        if not unit and not rows.plain_time() and rows.panels:
            time, unit = rows.panels[0]
            return Message("app.error.several_series", unit=quoted(unit), time=listed(time))
        if breach := rows.breach(DIRECTIONS[order], unit):
            key = "app.error.gap" if breach.is_gap else "app.error.other_order"
            return Message(key, time=listed(breach.time), above=breach.above, below=breach.below)
        return None

    def answers_on_order(self) -> Iterator[tuple[Message, dict[str, str]]]:
        """The ways to say which row follows which: a label, and the choices that it makes."""
        rows = self.chronology
        offers = [
            (Message("app.by_parts", time=", ".join(clock.time)), {"time": BETWEEN_PARTS.join(clock.time)})
            for clock in rows.in_parts
            if clock.is_distinct and clock.covers(self.columns.get(self.response))
        ]
        for time, unit in rows.panels:
            label, times = Message("app.by_unit", unit=unit, time=", ".join(time)), [BETWEEN_PARTS.join(time)]
            if rows.is_text(time):  # which can only vouch for the order of the rows
                breaches = {order: rows.breach(way, unit) for order, way in DIRECTIONS.items()}
                times = [order for order, breach in breaches.items() if breach is None or breach.is_gap]
            is_chosen = unit == self.choices["panel"] and self.time in times
            offers += [(label, {"time": one, "panel": unit}) for one in times[:1] if not is_chosen]
        yield from offers[:MAX_OFFERS]
        orders = [order for order in DIRECTIONS if not self.objection(order, rows)]
        for order in orders if orders or offers or self.time else DIRECTIONS:
            yield order_in_words(order), {"time": order}
        if self.time:
            yield Message("app.insist"), {"insist": self.time}

    def _is_trend(self, name: str) -> bool:
        """Whether a predictor's change is the step of time itself, for which the intercept stands."""
        if not self.takes_changes or self.shape(name) == "log" or self.has_reference(name):
            return False
        if self.time not in DIRECTIONS:
            return name == self.time.split(BETWEEN_PARTS)[0]
        clock = self.chronology.plain_time()
        return bool(clock and name == clock.time[0])

    @property
    def pairs(self) -> list[Pair]:
        names = self._in_terms if len(self._in_terms) <= MAX_PAIRED else []
        names = [name for name in names if not self._is_trend(name)]
        return [Pair(f"{spelled(a)}:{spelled(b)}", a, b) for a, b in combinations(names, 2)]

    def has_reference(self, name: str) -> bool:
        return self.shape(name) == ("plain" if self.columns[name].kind == "category" else "levels")

    @staticmethod
    def references(levels: Sequence[str]) -> list[str]:
        """The levels that a formula can quote."""
        return [level for level in levels if not {'"', "'"} <= {*level}]

    def _factor(self, name: str) -> str:
        if (reference := self.choices[f"ref:{name}"]) and self.has_reference(name):
            return f"C({spelled(name)}, ref={text_literal(reference)})"
        is_centre_lost = self.shape(name) == "centre" and self.choices["changes"]
        factor = SHAPES["plain" if is_centre_lost else self.shape(name)].format(spelled(name))
        return factor if self.has_reference(name) else self._changing(factor)

    def _changing(self, number: str) -> str:
        if not self.takes_changes:
            return number
        return f"diff({number}, -1)" if self.time == NEWEST_FIRST else f"diff({number})"

    def _terms(self) -> Iterator[str]:
        for name in self._in_terms:
            if not self._is_trend(name):
                yield self._factor(name)
            if self.shape(name) == "square":
                yield self._changing(f"{spelled(name)}^2")
        for key, first, second in self.pairs:
            if key in self.choices.all("pair"):
                yield f"{self._factor(first)}:{self._factor(second)}"

    @property
    def formula(self) -> str:
        """The one that was typed, or else that of the lists. It is empty until they have both sides."""
        if self.is_typed or not (self.response and self.predictors):
            return self.choices["formula"].strip()
        return self._written(self._terms())

    def _written(self, terms: Iterable[str]) -> str:
        left = f"log({spelled(self.response)})" if self.choices["log"] else spelled(self.response)
        effects = " + ".join(spelled(name) for name in self.predictors if self.shape(name) == "effect")
        right = " | ".join(filter(None, [" + ".join(terms) or "1", effects]))
        return f"{self._changing(left)} ~ {right}"

    def button_for(self, note: Note) -> tuple[str, dict[str, Any]]:
        """The key of a remedy's words, and its choices, with any that must change beside them."""
        made, control = dict(note.remedy), note.control
        made["blamed"] = "" if control == "changes" else control
        if control == "changes" and self.choices["objective"] in SEARCHING:
            changed = ModelChoices(Choices({**self.choices.values, "changes": ["yes"]}), self.chronology)
            made |= {} if any(changed._terms()) else {"objective": "", "sigma": ""}
        if control == "vcov" or not self.has_known_errors:
            return control, made
        if control == "objective" and not (self.choices["log"] or self.is_typed):
            return control, made | {"sigma": "", "weights": f"1/{spelled(self.choices['sigma'])}^2"}
        return f"{control}_alone", made | {"sigma": ""}

    def also_where(self, condition: str) -> str:
        """A condition, joined with any that was typed."""
        typed = self.choices["subset"].strip()
        return f"{condition} & ({typed})" if typed else condition

    def by_cohorts(self, treatment: str, unit: str, time: str) -> dict[str, dict[str, Any]] | None:
        """Each column of cohorts, with the choices that fit `sunab` by it. None if there can be none."""
        if self.is_typed or (cohorts := self.chronology.cohorts(treatment, unit, time)) is None:
            return None
        if self.subset and not cohorts:  # rows beyond the filter may have hidden them
            return None
        values = {**self.choices.values, f"shape:{unit}": ["effect"], f"shape:{time}": ["effect"]}
        values["x"] = [name for name in self.predictors if name != treatment]
        others = ModelChoices(Choices(values), self.chronology)
        errors = {
            "cluster": self.choices.all("cluster") or [unit],
            "vcov": "CR2" * (self._covariance == "CR2"),
        }
        errors |= {"objective": ""} if self.choices["objective"] in SEARCHING else {}
        return {
            name: {
                "formula": others._written([f"sunab({spelled(name)}, {spelled(time)})", *others._terms()]),
                **errors,
            }
            for name in cohorts
        }

    @property
    def weightings(self) -> list[str]:
        """The columns of numbers, and then the weights for a spread that grows with a predictor."""
        numbers = [name for name, column in self.columns.items() if column.kind != "category"]
        predictors = map(self.columns.__getitem__, self.breakable)
        growing = (one.name for one in predictors if one.kind == "number" and 0 < one.low <= one.high)
        return [*numbers, *(f"1/{spelled(name)}{power}" for name in growing for power in ("", "^2"))]

    @property
    def has_known_errors(self) -> bool:
        return bool(self.choices["sigma"]) and self.choices["objective"] in ("", "ols")

    @property
    def covariances(self) -> Sequence[str]:
        return (SCALED, *COVARIANCES) if self.has_known_errors else COVARIANCES

    @property
    def _covariance(self) -> str:
        """A choice to scale known errors lapses with them."""
        return "" if self.choices["vcov"] == SCALED and not self.has_known_errors else self.choices["vcov"]

    @property
    def comparisons(self) -> Sequence[str]:
        """Those that suit the filter's column."""
        return list(COMPARISONS)[: 2 if self._filtered_kind == "category" else None]

    @property
    def _filtered_kind(self) -> str | None:
        column = self.columns.get(self.choices["where"])
        return column.kind if column else None

    @property
    def subset(self) -> str:
        """The filter's condition from the lists, and any that was typed."""
        name, value, typed = self.choices["where"], self.choices["value"], self.choices["subset"].strip()
        if not (name and value.strip()):
            return typed
        if self._filtered_kind == "number" and not NUMBER.fullmatch(value):
            raise SumsqError.of("app.error.number", text=quoted(value))
        sign = self.choices["is"] if self.choices["is"] in self.comparisons else "=="
        condition = (
            f"{spelled(name)} {sign} {value if self._filtered_kind == 'number' else text_literal(value)}"
        )
        return self.also_where(condition)

    @property
    def call(self) -> Call:
        if question := self.question_of_order:
            raise SumsqError(question)
        choices = self.choices
        function = choices["objective"] if choices["objective"] in OBJECTIVES else "ols"
        options: dict[str, Any] = {
            "vcov": self._covariance,
            "weights": choices["weights"],
            "panel": choices["panel"],
        }
        options |= {"subset": self.subset, "cluster": tuple(choices.all("cluster"))}
        if self.time not in DIRECTIONS:
            parts = tuple(self.time.split(BETWEEN_PARTS))
            options["time"] = parts if parts[1:] else self.time
        elif not ASKS_FOR_UNITS.search(self.formula):
            options["panel"] = options["panel"] or "none"
        if options["panel"] == "none" and not (self.takes_changes or self.is_typed or function == "ols"):
            del options["panel"]  # which says nothing to a method that has no lags to take
        if self.has_known_errors:
            if self.takes_changes:
                raise SumsqError.of("app.error.sigma_of_changes")
            is_transformed = choices["log"] or self.is_typed
            options |= {"sigma": choices["sigma"], "sigma_scale": "original" if is_transformed else ""}
        if function == "segmented" and (along := choices["along"]) in self.breakable:
            options["along"] = spelled(along) if self.is_typed else self._factor(along)
        if function == "deming":
            options |= {name: choices[name] for name in ("ratio", "sigma_x", "sigma_y")}
            with suppress(ValueError):  # which deming itself explains
                options["ratio"] = float(choices["ratio"])
        given = tuple((name, value) for name, value in options.items() if value not in ("", ()))
        return Call(function, self.formula, given)


def order_in_words(order: str) -> Message:
    return Message(f"app.{order.strip()}_first")
