"""Which files a path, a pattern or a folder stands for."""

import os
import struct
import unicodedata
from importlib import import_module
from pathlib import Path
from zipfile import ZipFile

import pandas as pd
import pytest
from sources.reading import content

import sumsq
from sumsq.sources.on_disk.origin import ZSTD

pytestmark = pytest.mark.usefixtures("saved")


def make(name, value):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(f"x,y\n{value},1\n")


def test_a_file_is_read_once_by_any_name():
    make("a.csv", 1)
    make("ab.csv", 2)
    os.link("a.csv", "hard.csv")
    Path("soft.csv").symlink_to("a.csv")
    names = ["a.csv", "a*.csv", "./a.csv", Path("a.csv").absolute(), "hard.csv", "soft.csv"]
    assert content(names).columns["x"] == [1, 2]


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("서울_*.csv", [1, 2]),
        (unicodedata.normalize("NFD", "서울_?.csv"), [1, 2]),
        ("서울_나.csv", [2]),
        ("[과제1]/*.csv", [3]),
        ("*/[a]*.csv", [3]),
        ("d[12].csv", [4]),
        ("**/*b.csv", [3]),
    ],
)
def test_patterns(pattern, expected):
    names = [
        "서울_가.csv",
        unicodedata.normalize("NFD", "서울_나.csv"),
        "[과제1]/[a]b.csv",
        "d1.csv",
        ".b.csv",
    ]
    for value, name in enumerate(names, 1):
        make(name, value)
    assert content(pattern).columns["x"] == expected


def test_a_hive_folder_has_its_partition_columns():
    frame = pd.DataFrame(
        {
            "y": [1, 4, 2, 8, 5, 9],
            "year": [2023, 2024] * 3,
            "city": ["서울", "서울", "a/b", "a/b", "a/b", "서울"],
        }
    )
    frame.to_parquet("sales", partition_cols=["year", "city"], index=False)
    Path("sales/_SUCCESS").touch()
    assert sumsq.ols("y ~ .", "sales").coef == sumsq.ols("y ~ .", frame).coef
    source = sumsq.read("sales")
    assert sorted(source.to_polars().rows()) == sorted(frame.itertuples(index=False))
    _, cells = next(source.with_cells(sumsq.sources.Request({}), 10))
    assert cells.row(0) == ("1", "2023", "서울")


def test_a_zip_may_hold_a_file_managers_litter():
    with ZipFile("t.zip", "w") as archive:
        for name in "d/.DS_Store", "__MACOSX/d/._t.csv", "d/Thumbs.db", "d/t.csv":
            archive.writestr(name, "x,y\n1,2\n")
    assert content("t.zip").columns == {"x": [1], "y": [2]}


def test_zstd_with_frames_to_skip(saved):
    frames = map(import_module(ZSTD).compress, [b"x,y\n1,2\n", b"3,4\n"])
    data = b"".join(struct.pack("<III", 0x184D2A50, 4, len(frame)) + frame for frame in frames)
    assert content(saved(data)).columns == {"x": [1, 3], "y": [2, 4]}
