"""`sumsq app`: serves the page, and opens it."""

import argparse
import threading
from importlib.util import find_spec
from typing import Any

from sumsq.cli import arguments, streams
from sumsq.messages import Message, SumsqError
from sumsq.sources import read


def add_to(subparsers: Any) -> None:
    parser = subparsers.add_parser("app")
    parser.add_argument("file", nargs="?", metavar="FILE")
    parser.add_argument("--port", type=arguments.whole, metavar="N")
    parser.add_argument("--no-browser", action="store_true")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    if not (find_spec("starlette") and find_spec("uvicorn")):
        raise SumsqError.of("app.error.extra")
    import webbrowser

    from sumsq.app.server import serve

    if args.file == "-":
        raise SumsqError.of("app.error.piped")
    if args.file is not None:
        read(args.file)  # which refuses a file that is not there

    def announce(address: str) -> None:
        streams.write(f"{address}\n")
        streams.tell(Message("app.running"))
        if not args.no_browser:  # a browser may not return until it is closed
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()

    serve(args.file, args.port or 0, announce)
