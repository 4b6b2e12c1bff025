"""`sumsq example`: prints or writes one of the manual's tables, or lists them."""

import argparse
from pathlib import Path
from typing import Any

from sumsq import examples, writing
from sumsq.cli import output, streams, targets
from sumsq.messages import Message, SumsqError, listed
from sumsq.present.escaping import BOM


def add_to(subparsers: Any) -> None:
    parser = subparsers.add_parser("example")
    parser.add_argument("name", nargs="?", metavar="NAME")
    output.add_output(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    if args.name is None:
        if args.output is not None:
            raise SumsqError.of("cli.which_example", names=listed(examples.files()))
        streams.write("".join(f"{name}\n" for name in examples.files()))
        return
    text = examples.file_of(args.name).read_text(encoding="utf-8")
    if args.output in (None, "-"):
        streams.write_exactly(text)
        return
    if targets.is_document(args.output):
        from sumsq.api.tables import titled

        frame = examples.example(args.name)
        titled("", frame, keys=tuple(frame.columns)).save(targets.expanded(args.output))
        return
    content = text.encode()
    same = writing.FileKind(Message("writing.kind.example"), (content, BOM + content).__contains__)
    with writing.replacing(Path(args.output), same) as file:
        file.write(BOM + content)
