"""argparse, in the language in use. The help is looked up in the catalogue only when it is printed."""

import argparse
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise, takewhile
from typing import Any

from sumsq.cli import streams
from sumsq.messages import LANGUAGES, Message, catalogue, language, printable, width

# The options that --help shows, so that it fits a screen. --help-all has the rest.
FIRST_OPTIONS = {
    "fit": ("plot", "report", "output", "save", "subset", "vcov", "cluster", "sheet"),
    "explain": ("parts", "blank", "format", "subset", "sheet"),
    "predict": ("output", "interval", "level", "scale", "inverse"),
    "compare": ("output", "style", "labels", "drop", "measures", "title"),
    "show": ("output", "json", "test", "estimate", "means", "anova"),
    "update": ("save", "output", "json"),
    "score": ("output", "json", "scale", "unseen"),
    "columns": ("sheet", "skip", "header", "missing"),
}
LANG = ("--lang", "--lan")  # anything shorter might be --lags or --labels


def language_in(words: Sequence[str]) -> str | None:
    """What --lang asks for. It must be known before the parser has anything to say."""
    parts = [part for word in takewhile("--".__ne__, words) for part in word.split("=", 1)]
    asked = [value for option, value in pairwise(parts) if option in LANG and value in LANGUAGES]
    return asked[-1] if asked else None


@contextmanager
def translated() -> Iterator[None]:
    """Let the catalogue answer for argparse's own words, which it takes through gettext's `_`."""
    gettext = vars(argparse)["_"]
    if language() != "en":
        english, in_use = (catalogue("cli", lang).table("argparse") for lang in ("en", None))
        words = {english[key]: in_use[key] for key in english}
        vars(argparse)["_"] = lambda text: words.get(text, text)
    try:
        yield
    finally:
        vars(argparse)["_"] = gettext


class Once(argparse.Action):
    """Stores a value, and refuses a second one, which would silently displace the first."""

    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: Any = None) -> None:
        if getattr(namespace, self.dest, None) not in (None, values):
            raise argparse.ArgumentError(self, str(Message("cli.twice")))
        setattr(namespace, self.dest, values)


class WholeHelp(argparse.Action):
    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: Any = None) -> None:
        parser.shows_all = True
        parser.print_help()
        parser.exit()


class HelpLayout(argparse.RawDescriptionHelpFormatter):
    def _split_lines(self, text: str, columns: int) -> list[str]:
        """Wrap help by its width on screen, where a Hangul syllable takes two columns."""
        lines: list[str] = []
        for word in text.split():
            if lines and width(f"{lines[-1]} {word}") <= columns:
                lines[-1] += f" {word}"
            else:
                lines.append(word)
        return lines


class CommandParser(argparse.ArgumentParser):
    """The help of an option is in cli.toml, under `help.COMMAND.dest` or else `help.dest`.

    The title of a group of options is its key in the table `group`.
    """

    def __init__(self, **options: Any) -> None:
        super().__init__(formatter_class=HelpLayout, **options)
        self.register("action", None, Once)
        self.add_argument("--lang", choices=LANGUAGES)
        self.shows_all = False
        if self._command in FIRST_OPTIONS:
            self.add_argument("--help-all", action=WholeHelp, nargs=0, default=argparse.SUPPRESS)

    def format_usage(self) -> str:
        self.usage = catalogue("cli")(f"usage.{self._command}")
        return super().format_usage()

    def format_help(self) -> str:
        say = catalogue("cli")
        texts, titles = say.table("help") | say.table(f"help.{self._command}"), say.table("group")
        summary = say(f"command.{self._command}")
        self.usage, self.description = say(f"usage.{self._command}"), f"{summary[0].upper()}{summary[1:]}."
        for group in self._action_groups:
            group.title = titles.get(str(group.title), group.title)
        for action in self._actions:
            action.help = texts.get(action.dest, action.help)
            if isinstance(action, argparse._SubParsersAction):
                self.epilog = say("epilog")
                action._choices_actions = [
                    argparse.Action([], name, help=say(f"command.{name}")) for name in action.choices
                ]
        if self._command not in FIRST_OPTIONS or self.shows_all:
            return super().format_help()
        formatter = self._get_formatter()
        formatter.add_usage(self.usage, [], [], say("argparse.usage"))
        formatter.add_text(self.description)
        formatter.add_text(say(f"examples.{self._command}"))
        formatter.start_section(None)
        actions = {action.dest: action for action in self._actions}
        formatter.add_arguments(
            [actions[name] for name in (*FIRST_OPTIONS[self._command], "lang", "help_all")]
        )
        formatter.end_section()
        return formatter.format_help()

    @property
    def _command(self) -> str:
        return self.prog.split()[-1]

    def error(self, message: str) -> Any:
        super().error(printable(message))

    def _print_message(self, message: str, file: Any = None) -> None:
        """Write as `streams` does, since argparse itself would pass over a failure to write."""
        (streams.write_error if file is sys.stderr else streams.write)(message)


def with_optional_values(words: Sequence[str]) -> list[str]:
    """Put last an option whose value is left out, so that it does not take a formula for that."""
    values = {
        "--limits": r"intercept|residual|[-+.\de]+",
        "--bootstrap": r"\w+",
        "--cross-validate": r"\d+",
        "--select": r"\w+",
    }
    options = list(takewhile("--".__ne__, words))
    bare = [
        word
        for word, after in pairwise([*options, ""])
        if not re.fullmatch(values.get(word, "(?s).*"), after)
    ]
    return [*(word for word in options if word not in bare), *bare, *words[len(options) :]]
