"""Opens text or a workbook as a table."""

import re

from sumsq.messages import Message, SumsqError
from sumsq.sources.on_disk.origin import Origin
from sumsq.sources.options import ReadOptions
from sumsq.sources.source import Source
from sumsq.sources.text.evidence import Evidence
from sumsq.sources.text.grids.decoding import Text
from sumsq.sources.text.grids.delimited import Delimited
from sumsq.sources.text.grids.grid import Grid
from sumsq.sources.text.table import TextTable

JSON = re.compile(rb'(?:\s*+(?:#|//|```).*+)*+\s*+(\[\s*)?\{\s*"[^"\n]*"\s*:')
MARKUP = re.compile(
    rb"\s*<(\?xml|!doctype|!--|html|head|meta|body|table|style|div|script|workbook)", re.IGNORECASE
)


def text_table(origin: Origin, options: ReadOptions, workbook: bool) -> Source:
    if workbook:
        from sumsq.sources.text.grids.sheets import sheet_of

        options.refuse(origin.name, Message("text.form_workbook"), "sep", "encoding")
        return TextTable(Evidence(sheet_of(origin, options.sheet), options))
    return TextTable(Evidence(_grid(Text(origin, options.encoding), options), options))


def _grid(text: Text, options: ReadOptions) -> Grid:
    """The grid of some text, whose start tells JSON, markup and delimited text apart."""
    file, (start, _) = text.origin.name, next(text.blocks())
    if not start.strip():
        raise SumsqError.of("text.empty", file=file)
    if JSON.match(start):
        from sumsq.sources.text.grids.jsonl import JsonLines

        options.refuse(file, Message("text.form_json"), "sep", "sheet", "skip", "header", "footer", "totals")
        return JsonLines(text, start)
    if MARKUP.match(start):
        from sumsq.sources.text.grids.markup import table_of

        options.refuse(file, Message("text.form_markup"), "sep")
        return table_of(text, options.sheet)
    options.refuse(file, Message("text.form_delimited"), "sheet")
    return Delimited(text, start, options)
