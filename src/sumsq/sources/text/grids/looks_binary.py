"""The looks of a sheet of an xlsb workbook, whose parts are runs of binary records ([MS-XLSB])."""

import struct
from collections.abc import Iterator
from zipfile import ZipFile

from sumsq.sources.text.grids.looks import Looks, percent_styles, sheet_part

ROW, FORMAT, STYLE, SHEET, CELL_STYLES_START, CELL_STYLES_END = 0, 44, 47, 156, 617, 618  # types of record
NUMBER_CELLS = {2, 5, 9}  # a short number, a float64, and a formula that gives one
HIDDEN_ROW = 0x10  # in byte 11 of a row's record


def xlsb_looks(archive: ZipFile, sheet: str) -> Looks:
    sheets = (_texts(body, 8) for kind, body in _records(archive.read("xl/workbook.bin")) if kind == SHEET)
    relation = next(relation for relation, name in sheets if name == sheet)
    wanted = _percent_styles(archive.read("xl/styles.bin") if "xl/styles.bin" in archive.namelist() else b"")
    looks, row = Looks(), 0
    for kind, body in _records(sheet_part(archive, "workbook.bin", relation)):
        if kind == ROW:
            row = int.from_bytes(body[:4], "little")
            looks.hidden.extend([row + 1] if body[11] & HIDDEN_ROW else [])
        elif kind in NUMBER_CELLS and int.from_bytes(body[4:7], "little") in wanted:
            looks.percents.append((row, int.from_bytes(body[:4], "little")))
    return looks


def _percent_styles(part: bytes) -> set[int]:
    formats, styles, of_cells = dict[int, str](), list[int](), False
    for kind, body in _records(part):
        of_cells = kind == CELL_STYLES_START or (of_cells and kind != CELL_STYLES_END)
        if kind == FORMAT:
            formats[int.from_bytes(body[:2], "little")] = next(_texts(body, 2))
        elif kind == STYLE and of_cells:
            styles.append(int.from_bytes(body[2:4], "little"))
    return percent_styles(formats, styles)


def _records(part: bytes) -> Iterator[tuple[int, bytes]]:
    """The type and the body of each record. The type and the length come first, in groups of seven bits."""
    at = 0
    while at < len(part):
        kind, at = _varint(part, at)
        length, at = _varint(part, at)
        yield kind, part[at : (at := at + length)]


def _varint(part: bytes, at: int) -> tuple[int, int]:
    """A number in groups of seven bits, and the position after it."""
    value = shift = 0
    while part[at] & 0x80 and shift < 21:
        value, shift, at = value | (part[at] & 0x7F) << shift, shift + 7, at + 1
    return value | part[at] << shift, at + 1


def _texts(body: bytes, at: int) -> Iterator[str]:
    """The texts that fill the rest of a record: each is its count of characters, and those in UTF-16."""
    while at < len(body):
        (count,) = struct.unpack_from("<i", body, at)
        start, at = at + 4, at + 4 + 2 * max(count, 0)
        yield body[start:at].decode("utf-16-le", "replace")
