"""Tells a file's format from its first bytes, never its name, and loads only the code for that format."""

import re
from functools import partial

from sumsq.messages import Message
from sumsq.sources.batch import Places
from sumsq.sources.extra_columns import Partition
from sumsq.sources.in_memory.table import ColumnTable, check_typed
from sumsq.sources.in_memory.vectors import vector
from sumsq.sources.on_disk.bundles import Bundle
from sumsq.sources.on_disk.origin import Origin, archived, unpacked
from sumsq.sources.options import ReadOptions
from sumsq.sources.source import Source
from sumsq.sources.text.grids.decoding import not_a_table
from sumsq.sources.text.opening import text_table

SIGNATURES = {
    "parquet": rb"PAR1[\0-\x1f]",
    "arrow file": rb"ARROW1\0",
    "arrow stream": rb"\xff{4}...\0",
    "workbook": rb"PK\x03\x04|\xd0\xcf\x11\xe0",
    "dta": rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01",
    "sav": rb"\$FL[23]",
    "sas7bdat": rb"\0{12}\xc2\xea\x81\x60",
    "xport": rb"HEADER RECORD\*{7}LIB",
    "R": rb"RD[ABX][23]\r?\n|[XB]\n(\0{3}[\2\3]|[\2\3]\0{3})|A\r?\n[23]\r?\n\d{6}\r?\n\d{6}\r?\n",
    "document": rb"%PDF-|\{\\rtf",  # these start as text
}


def opened(origin: Origin, options: ReadOptions) -> Source:
    """A file as a source: its one table, or the tables of an archive, with any keys of its hive folder."""
    tables = {name: partial(_by_format, member, options) for name, member in archived(origin).items()}
    source = Bundle(origin.name, tables, Message("sources.unpack")) if tables else _by_format(origin, options)
    keys = {key: vector([value], key) for key, value in origin.keys if key not in source.names}
    if not keys:
        return source
    place = Message("common.verbatim", text=origin.name)
    return Partition(
        source, ColumnTable(tuple(keys), 1, keys.__getitem__, place=Places(place, [0]), options=options)
    )


def _by_format(origin: Origin, options: ReadOptions) -> Source:
    """Unpack a file and hand it to the reader of its format."""
    origin = unpacked(origin)
    start = origin.start(64)
    form = next((form for form, pattern in SIGNATURES.items() if re.match(pattern, start, re.DOTALL)), None)
    match form:
        case None | "workbook":
            return text_table(origin, options, workbook=form == "workbook")
        case "document":
            raise not_a_table(origin.name)
        case "R":
            from sumsq.sources.on_disk import r_files

            return r_files.from_file(origin, options)
        case "parquet" | "arrow file" | "arrow stream":
            from sumsq.sources.on_disk import arrow

            check_typed(options, origin.name)
            return arrow.from_file(origin, form, options)
        case _:
            from sumsq.sources.on_disk.statistical import Dataset

            check_typed(options, origin.name, "encoding")
            return Dataset(origin, form, options)
