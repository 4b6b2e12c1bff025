"""A call of sumsq, and the Python and the command that make the same call."""

import shlex
from collections.abc import Iterator
from typing import Any, NamedTuple

# Each function, with the words that choose it on the command line.
OBJECTIVES: dict[str, tuple[str, ...]] = {
    "ols": (),
    "quantile": ("--quantile", "0.5"),
    "select": ("--select", "best"),
}
OBJECTIVES |= {name: (f"--{name}",) for name in ("huber", "ridge", "lasso", "segmented", "deming")}

Options = tuple[tuple[str, Any], ...]  # which can key a cache


class Call(NamedTuple):
    """A call of one of the functions that fit."""

    function: str
    formula: str
    options: Options

    def python(self, file: str, is_example: bool, reading: Options) -> str:
        opening = (
            f"example({file!r})" if is_example else f"read({', '.join([repr(file), *_keywords(reading)])})"
        )
        arguments = ", ".join([repr(self.formula), "data", *_keywords(self.options)])
        return f"import sumsq\n\ndata = sumsq.{opening}\nfit = sumsq.{self.function}({arguments})\nprint(fit)"

    def command(self, file: str, is_example: bool, reading: Options) -> str:
        path = f"{file}.csv" if is_example else f"./{file}" if file.startswith("-") else file
        words = ["sumsq", "fit", self.formula, path, *OBJECTIVES[self.function]]
        for name, value in (*self.options, *reading):
            for one in map(str, value if isinstance(value, tuple) else [value]):
                words += [f"{flag(name)}={one}"] if one.startswith("-") else [flag(name), one]
        line = " ".join(word if word.replace(".", "").isalnum() else shlex.quote(word) for word in words)
        return f"sumsq example {file} -o {path}\n{line}" if is_example else line


def flag(option: str) -> str:
    return f"--{option.replace('_', '-')}"


def _keywords(options: Options) -> Iterator[str]:
    for name, value in options:
        if isinstance(value, tuple):
            value = value[0] if len(value) == 1 else list(value)
        yield f"{name}={value!r}"
