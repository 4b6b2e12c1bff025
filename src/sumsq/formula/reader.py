"""From a batch of a source to the rows of a design: computed variables added, unusable rows left out."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache, partial
from typing import NamedTuple, cast

import numpy as np

from sumsq.columns import Floats, Ints, Labels, Mask, Numbers, Rows
from sumsq.formula.binding import reweighted
from sumsq.formula.design import Design
from sumsq.formula.evaluation import Evaluator, undefined
from sumsq.formula.syntax import Node, spelled
from sumsq.messages import Message, SumsqError, Text, quoted
from sumsq.sources import Batch, Kind, Meaning, Request, Source
from sumsq.sources.cells.meaning import UNTOLD
from sumsq.sources.cells.twins import respelled


class ModelFrame(NamedTuple):
    """The usable rows of a batch."""

    rows: Rows
    batch: Batch
    positions: Ints | None = None  # of the rows in the batch; None: all of them
    missing: Counter[str] = Counter()  # noqa: RUF012  # missing cells, by column
    weightless: int = 0  # rows left out for a weight of zero
    meanings: Mapping[str, Meaning] = {}  # the batch's, under the design's names
    excluded: int = 0  # rows left out because the subset's condition is false
    chosen: Mask | None = None  # the rows of the batch that meet it, usable or not; None: there is none
    compared: Mapping[str, Labels] = {}  # the columns that a condition compares as text, in all the rows

    def place(self, row: int) -> Message:
        return self.placer(row)

    @property
    def placer(self) -> Callable[[int], Message]:
        """`place`, as a function that does not keep the rows alive."""
        return partial(_place, self.batch.place, self.positions)

    @property
    def gaps(self) -> int:
        """The positions of the rows that are left out, added up."""
        n = self.batch.n
        return 0 if self.positions is None else n * (n - 1) // 2 - int(self.positions.sum())

    def spread(self, values: Floats) -> Floats:
        """One value for each row of the batch, with NaN for those left out."""
        if self.positions is None:
            return values
        spread_out = np.full(self.batch.n, np.nan)
        spread_out[self.positions] = values
        return spread_out

    def only(self, chosen: Mask) -> "ModelFrame":
        """Keep some of the usable rows."""
        positions = np.flatnonzero(chosen) if self.positions is None else self.positions[chosen]
        return self._replace(rows=self.rows.take(chosen), positions=positions)


def _place(place: Callable[[int], Message], positions: Ints | None, row: int) -> Message:
    return place(row if positions is None else int(positions[row]))


@dataclass(frozen=True)
class Reader:
    """Reads a design's variables from one source, whose columns may be spelled a little differently."""

    design: Design
    variables: tuple[str, ...]
    numbers: Mapping[str, tuple[str, Kind]]  # for each column of the design: its name in the source, and kind
    labels: Mapping[str, str]
    weights: tuple[str, ...]
    meanings: Mapping[str, Meaning]  # what a model's earlier rows meant
    texts: Mapping[str, str]  # like `labels`, for the columns whose text is compared
    subset: Node | None
    choosers: frozenset[str]  # the columns that may be missing: only the subset or `sunab` reads them
    fitting: bool = False  # the rows go into a model, and are not just predicted or scored
    reads_more: bool = False  # than the design sums, so the sums would not show every missing value
    beside: tuple[Design, ...] = ()  # whose variables are worked out too
    spellings: Mapping[str, Sequence[str]] = field(default_factory=dict)  # the levels that a model knows

    @classmethod
    def of(
        cls,
        design: Design,
        source: Source,
        predicting: bool = False,
        weight: str | None = None,
        meanings: Mapping[str, Meaning] | None = None,
        spellings: Mapping[str, Sequence[str]] | None = None,
    ) -> "Reader":
        """Make the reader of a design for a source.

        When predicting, the response and the roles are not needed, but new rows may have a `weight`.
        """
        reader = _reader(design if weight is None else reweighted(design, weight, source), predicting, weight)
        if renamed := {c: name for c in reader._names if (name := source.column(c)) != c}:
            numbers = {c: (renamed.get(c, c), kind) for c, (_, kind) in reader.numbers.items()}
            labels, texts = ({c: renamed.get(c, c) for c in names} for names in (reader.labels, reader.texts))
            reader = replace(reader, numbers=numbers, labels=labels, texts=texts)
        return (
            replace(reader, meanings=meanings or {}, spellings=spellings or {})
            if meanings or spellings
            else reader
        )

    def before_learning(self, arguments: Mapping[str, Node]) -> "Reader":
        """A reader of the same rows, which works out these variables in place of those of the terms."""

        design, weights = self.design, set(map(spelled, self.weights))
        computed = {name: node for name, node in design.computed.items() if name in weights}
        binned = {
            name: call for name, call in design.binned.items() if not any(n.is_unsettled for n in call.walk())
        }
        design = replace(design, computed={**computed, **arguments}, binned=binned)
        plain = (name for name in self.variables if name not in self.design.computed or name in computed)
        return replace(self, design=design, variables=(*plain, *arguments))

    def also_for(self, design: Design, source: Source) -> "Reader":
        """A reader for another design. What this one reads is still read, so the same rows are left out."""
        other = Reader.of(design, source)
        return replace(
            self,
            design=design,
            variables=tuple(dict.fromkeys((*self.variables, *other.variables))),
            numbers={**other.numbers, **self.numbers},
            texts={**other.texts, **self.texts},
            weights=other.weights,
            reads_more=True,
            beside=(*self.beside, self.design),
        )

    @cached_property
    def _computed(self) -> Mapping[str, Node]:
        return {
            name: node for design in (*self.beside, self.design) for name, node in design.computed.items()
        }

    @cached_property
    def _binned(self) -> Mapping[str, Node]:
        return {name: call for design in (*self.beside, self.design) for name, call in design.binned.items()}

    @cached_property
    def request(self) -> Request:
        """The columns to ask the source for."""
        known = {
            name: self.meanings[column] for column, name in self._names.items() if column in self.meanings
        }
        labels = dict.fromkeys((*self.labels.values(), *self.texts.values()))
        return Request(dict(self.numbers.values()), tuple(labels), known)

    @cached_property
    def _names(self) -> Mapping[str, str]:
        """For each column of the design, its name in the source."""
        return {**{column: name for column, (name, _) in self.numbers.items()}, **self.labels, **self.texts}

    def _meanings(self, batch: Batch) -> Mapping[str, Meaning]:
        return {
            column: batch.meanings[name] for column, name in self._names.items() if name in batch.meanings
        }

    def _respelled(self, batch: Batch) -> Batch:
        """Merging puts levels in lower case. A model of rows that were not merged gets its own back."""
        if not self.spellings:
            return batch
        for column, name in {**self.labels, **self.texts}.items():
            known, meaning = self.meanings.get(column, UNTOLD), batch.meanings.get(name, UNTOLD)
            if meaning.levels == "merge" != known.levels:
                labels = {
                    **batch.labels,
                    name: respelled(batch.labels[name], self.spellings.get(column, ()), column),
                }
                meanings = {**batch.meanings, name: meaning._replace(levels=known.levels)}
                batch = replace(batch, labels=labels, meanings=meanings)
        return batch

    @cached_property
    def _columns(self) -> Mapping[str, str]:
        return {spelled(column): name for column, (name, _) in self.numbers.items()}

    def evaluator(self, frame: ModelFrame) -> Evaluator:
        """For expressions on the usable rows."""
        return self._evaluator(frame.batch, frame.positions, frame.rows.variables)

    def _evaluator(self, batch: Batch, keep: Ints | None, taken: Mapping[str, Numbers] = {}) -> Evaluator:
        """Make an evaluator for some rows of a batch.

        `taken` has the variables that are cut down to those already.
        """

        def numbers(written: str) -> tuple[Numbers, Kind]:
            column = self.design.bound[written].column
            name, kind = self.numbers[column]
            if spelled(column) in taken:
                return taken[spelled(column)], kind
            return batch.numbers[name] if keep is None else batch.numbers[name].take(keep), kind

        def labels(written: str) -> Labels:
            column = batch.labels[self.texts[self.design.bound[written].column]]
            return column if keep is None else column.take(keep)

        return Evaluator(numbers, labels)

    def _rows(self, batch: Batch, keep: Ints | None) -> Rows:
        """Take the columns that are read as they are, in the rows to `keep` or in all."""
        computed = self._computed
        variables = {
            name: batch.numbers[self._columns[name]] for name in self.variables if name not in computed
        }
        rows = Rows(batch.n, variables, {column: batch.labels[name] for column, name in self.labels.items()})
        return rows if keep is None else rows.take(keep)

    def unchecked(self, batch: Batch) -> ModelFrame:
        """Read a batch with no look for NaN or infinity, where nothing else needs one.

        The sums find those for free.
        """
        design = self.design
        works = (
            self.reads_more
            or self.subset
            or design.computed
            or design.binned
            or design.roles.freq
            or design.roles.time
        )
        weights = (batch.numbers[self.numbers[name][0]].parts[0] for name in self.weights)
        if (
            works
            or not all(values.min(initial=1) > 0 for values in weights)
            or any(labels.codes.min(initial=0) < 0 for labels in batch.labels.values())
        ):
            return self.clean(batch)
        batch = self._respelled(batch)
        return ModelFrame(self._rows(batch, None), batch, meanings=self._meanings(batch))

    @np.errstate(all="ignore")
    def clean(self, batch: Batch) -> ModelFrame:
        """The rows in the subset with no missing value and no weight of zero. Infinity is an error."""
        batch = self._respelled(batch)
        # A finite total, the usual case, is quicker to see than finite values.
        suspects = {n: c.parts[0] for n, c in batch.numbers.items() if not np.isfinite(c.parts[0].sum())}
        absent = {name: np.isnan(values) for name, values in suspects.items()}
        for name, labels in batch.labels.items():
            absent[name] = absent.get(name, False) | (labels.codes < 0)
        chosen, excluded, missing = self._subset(batch, absent)
        keep, weightless = np.ones(batch.n, bool) if chosen is None else chosen.copy(), 0
        if self.weights:
            zero = np.any([self._weightless(batch, name, chosen) for name in self.weights], axis=0) & keep
            keep, weightless = keep & ~zero, int(zero.sum())
        spare = {self._names[column] for column in self.choosers}
        for name in (name for name in suspects if name not in spare):
            refuse(
                np.isinf(suspects[name]) & keep, batch.place, Message("formula.infinite", column=quoted(name))
            )
        gaps = _counted({name: gaps & keep for name, gaps in absent.items() if name not in spare})
        for name in gaps:
            keep &= ~absent[name]
        positions = None if keep.all() else np.flatnonzero(keep)
        rows, meanings = self._rows(batch, positions), self._meanings(batch)
        compared = {column: batch.labels[name] for column, name in self.texts.items()}
        frame = ModelFrame(
            rows, batch, positions, missing + gaps, weightless, meanings, excluded, chosen, compared
        )
        return self._worked_out(frame) if self._computed or self._binned else frame

    def _subset(self, batch: Batch, absent: Mapping[str, Mask]) -> tuple[Mask | None, int, Counter[str]]:
        """Apply the subset's condition to a batch.

        Returns the rows that meet it, the count of those that fail it, and the counts of its missing
        operands.
        """
        if self.subset is None:
            return None, 0, Counter()

        def columns(nodes: Iterable[Node]) -> set[str]:
            named = (node for node in nodes if node.kind in ("name", "label"))
            return {self._names[self.design.bound[node.text].column] for node in named} & absent.keys()

        holds = np.broadcast_to(self._evaluator(batch, None).value(self.subset), batch.n)
        unknown, parts = np.isnan(holds), list(self.subset.walk())
        # Where the condition asks whether a cell is missing, that alone does not leave the row out.
        asked = columns(part.children[0] for part in parts if part.calls("is.na"))
        gaps = {name: absent[name] & unknown if name in asked else absent[name] for name in columns(parts)}
        known = ~np.any([np.zeros(batch.n, bool), *gaps.values()], axis=0)
        if (wrong := unknown & known).any():
            raise self._undefined(self.subset, batch, int(wrong.argmax()))
        chosen = known & (holds != 0)
        return chosen, int(np.count_nonzero(known)) - int(np.count_nonzero(chosen)), _counted(gaps)

    def _weightless(self, batch: Batch, name: str, chosen: Mask | None) -> Mask:
        """Find the rows whose weight is zero.

        A negative weight, or a frequency that is not whole, is an error.
        """
        if node := self.design.computed.get(spelled(name)):
            values = np.broadcast_to(self._evaluator(batch, None).value(node), batch.n)
        else:
            values = batch.numbers[self.numbers[name][0]].rounded()
        counts = True if chosen is None else chosen
        key = "formula.negative_computed_weight" if node else "formula.negative_weight"
        refuse((values < 0) & counts, batch.place, Message(key, column=quoted(name)))
        if name == self.design.roles.freq:
            problem = Message("formula.fractional_frequency", column=quoted(name))
            refuse((np.floor(values) < values) & counts, batch.place, problem)
        return np.equal(values, 0)

    def _worked_out(self, frame: ModelFrame) -> ModelFrame:
        """Add the computed variables and categories to some rows, and leave out those in no interval of a
        cut.
        """
        computed, rows, evaluator = self._computed, frame.rows, self.evaluator(frame)

        def finite(node: Node) -> Floats:
            values = np.broadcast_to(evaluator.value(node), rows.n)
            if not np.isfinite(values.sum()) and not (fine := np.isfinite(values)).all():
                row = int(fine.argmin())
                raise self._undefined(
                    node, frame.batch, row if frame.positions is None else frame.positions[row]
                )
            return values

        def levels(call: Node) -> Labels:
            if not call.calls("sunab"):
                return cast(Labels, call.value.labels(finite(call.variable), self.fitting))
            cohorts, column = evaluator.value(call.children[0]), evaluator.labels(call.children[0].text)
            if (is_text := np.isnan(cohorts) & (column.codes >= 0)).any():
                facts = {
                    "column": quoted(call.children[0].text),
                    "level": quoted(column.levels[column.codes[is_text.argmax()]]),
                }
                refuse(is_text, frame.place, Message("time.sunab.text", **facts))
            return cast(Labels, call.value.labels(cohorts, finite(call.variable), self.fitting))

        bins = {name: levels(call) for name, call in self._binned.items()}
        variables = {
            name: Numbers((finite(computed[name]),)) if name in computed else rows.variables[name]
            for name in self.variables
        }
        frame = frame._replace(rows=Rows(rows.n, variables, {**rows.factors, **bins}))
        outside = {name: labels.codes < 0 for name, labels in bins.items()}
        if gaps := _counted(outside):
            return frame._replace(missing=frame.missing + gaps).only(~np.any(list(outside.values()), axis=0))
        return frame

    def _undefined(self, node: Node, batch: Batch, row: int) -> SumsqError:
        """The error for a row in which a node has no finite value."""
        problem = undefined(node, self._evaluator(batch, np.array([row])))
        return SumsqError.of("formula.in_row", place=batch.place(int(row)), problem=problem)


@lru_cache(maxsize=64)
def _reader(design: Design, predicting: bool, weight: str | None) -> Reader:
    """The reader for a source whose columns are spelled as the design's are."""
    design = design.structural if predicting else design
    roles, subset = design.roles, None if predicting else design.subset
    weights = tuple(
        name for name in ([weight] if predicting else [roles.weights, roles.freq]) if name is not None
    )
    polynomials = design.joint.predictors + ([] if predicting else design.outcomes)
    used = [name for polynomial in polynomials for monomial in polynomial for name in monomial]
    kinds = dict(design.inputs if predicting else design.numeric)
    if roles.time is not None and not predicting:
        kinds[roles.time] = design.kind_of(roles.time)
    variables = tuple(dict.fromkeys([*used, *map(spelled, [*kinds, *weights])]))
    nodes = [
        *(design.computed[name] for name in variables if name in design.computed),
        *design.binned.values(),
    ]
    kinds |= design.numbers_in(*nodes) if nodes else {}
    kinds |= {name: "number" for name in weights if spelled(name) not in design.computed}
    labels = [*(name for name in design.joint.factors if name not in design.binned), *design.effect_columns]
    labels += [] if predicting else [*roles.cluster_columns, *roles.groups, *filter(None, [roles.panel])]
    texts, choosers = design.texts_in(*nodes), frozenset[str]()
    if design.cohorts:
        others = (node for node in nodes if not node.calls("sunab"))
        choosers = frozenset(design.texts_in(design.cohorts.pieces[0].node)) - {
            *kinds,
            *labels,
            *design.texts_in(*others),
        }
    if subset:
        choosers |= frozenset((*design.numbers_in(subset), *design.texts_in(subset))) - {
            *kinds,
            *labels,
            *texts,
        }
        kinds, texts = design.numbers_in(subset) | kinds, texts + design.texts_in(subset)
    return Reader(
        design,
        variables,
        {column: (column, kind) for column, kind in kinds.items()},
        {column: column for column in labels},
        weights,
        {},
        {column: column for column in texts},
        subset,
        choosers,
    )


def _counted(gaps: Mapping[str, Mask]) -> Counter[str]:
    """Count the missing cells of each column that has any."""
    return Counter(
        {name: count for name, is_missing in gaps.items() if (count := int(np.count_nonzero(is_missing)))}
    )


def refuse(wrong: Mask, place: Callable[[int], Message], problem: Text) -> None:
    """Raise an error at the first row that is wrong, if any is."""
    if wrong.any():
        raise SumsqError.of("formula.in_row", place=place(int(wrong.argmax())), problem=problem)
