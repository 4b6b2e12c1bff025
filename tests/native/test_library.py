"""Compiled code survives its cache, in real processes."""

import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import sumsq
from sumsq.native import Library, background, compiler, store
from sumsq.native.kernels import MODULES

SOURCE = Path(sumsq.__file__).parents[1]
MODULE = """
from typing import Annotated
from sumsq.native import Array, Floats1, Lanes, entry
from tiny.constants import STEP

@entry
def total(values: Annotated[object, Array("float64", 2, strided=True)], scale: float, negate: bool) -> float:
    found = 0.0
    for i in range(values.shape[0]):
        for j in range(values.shape[1]):
            found += values[i, j] * scale * (i + 1)
    return -found if negate else found

@entry
def step(values: Floats1, by: int, lanes: Lanes) -> int:
    if by < 0:
        raise ValueError
    values[0] += by * STEP
    return len(lanes)
"""
USE = """
import sys, numpy
from sumsq.native import Library
library, values = Library("tiny.code"), numpy.zeros(1)
if library.load(compiling=len(sys.argv) == 1):
    library.call("step", values, 2)
print(int(values[0]), "numba" in sys.modules)
"""
COMPILED, LOADED, ABSENT = "6 True", "6 False", "0 False"
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX")


class Machine:
    """A package with one module of entries, and a cache for it."""

    def __init__(self, folder):
        self.folder = folder
        (folder / "tiny").mkdir()
        for name, text in {"__init__": "", "code": MODULE, "constants": "STEP = 3"}.items():
            (folder / "tiny" / f"{name}.py").write_text(text)

    def start(self, script=USE, *arguments, **variables):
        ours = {"NUMBA_CACHE_DIR": str(self.folder / "cache"), "PYTHONPATH": str(SOURCE)}
        command = [sys.executable, "-B", "-c", script, *arguments]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen(command, cwd=self.folder, env=os.environ | ours | variables, **pipes)

    def run(self, *arguments, **variables):
        return output(self.start(*arguments, **variables))

    def files(self):
        return list(self.folder.glob("cache/sumsq/*"))


def output(process):
    out, err = process.communicate(timeout=120)
    assert (process.returncode, err) == (0, "")
    return out.strip()


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


def test_a_race_and_then_damage(machine):
    assert {output(each) for each in [machine.start(), machine.start()]} <= {COMPILED, LOADED}
    (file,) = machine.files()
    assert machine.run() == machine.run(NUMBA_DISABLE_JIT="1") == LOADED
    whole = file.read_bytes()
    for damaged in (b"", whole[:-40], bytes(len(whole)), whole[:-600] + bytes(600)):
        file.write_bytes(damaged)
        assert machine.run(USE, "cache only") == ABSENT
    assert [machine.run(), machine.run()] == [COMPILED, LOADED]
    assert machine.run(USE, "cache only", NUMBA_CPU_NAME="generic") == ABSENT
    (machine.folder / "tiny" / "constants.py").write_text("STEP = 4")
    assert machine.run(USE, "cache only") == ABSENT


@posix
def test_a_full_disk_leaves_nothing_behind(machine):
    assert (
        machine.run("import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (99, 99))" + USE) == COMPILED
    )
    assert not machine.files()


def test_with_no_home(machine):
    """A file in the place of a folder stops even root from writing."""
    blocker = str(machine.folder / "tiny" / "code.py")
    assert machine.run(HOME=blocker, XDG_CACHE_HOME="", NUMBA_CACHE_DIR="") == COMPILED


def test_a_fit_with_the_compiler_turned_off(machine):
    script = "import numpy, sumsq; x = numpy.arange(1e6); print(sumsq.ols(x=x, y=3 * x).coef['x1'])"
    assert machine.run(script, NUMBA_DISABLE_JIT="1") == "3.0"


@posix
@pytest.mark.parametrize("busy", [False, True])
def test_a_forked_child_never_waits_for_its_parent(machine, busy):
    """A child forked in the midst of compiling does without."""
    hold = "import os; from sumsq.native import library; " + ("library._lock.acquire()" if busy else "")
    fork = "\nif os.fork(): os._exit(os.wait()[1])"
    assert machine.run(hold + fork + USE) == (ABSENT if busy else COMPILED)


@pytest.fixture
def tiny(machine, monkeypatch):
    monkeypatch.syspath_prepend(machine.folder)
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(machine.folder / "cache"))
    yield Library("tiny.code", lanes=2)
    for name in ("tiny", "tiny.code", "tiny.constants"):
        sys.modules.pop(name, None)


def test_arguments_and_results(tiny):
    matrix = np.arange(12.0).reshape(3, 4)[::-2, 1::2]
    assert tiny.call("total", matrix, 0.5, True) == -(9 + 11 + 2 * (1 + 3)) / 2
    assert tiny.call("step", np.zeros(1), 1) == 2
    for wrong in (np.zeros(1, np.float32), np.zeros((1, 1)), np.zeros(4)[::2], [0.0]):
        with pytest.raises(TypeError, match="argument 0 of step"):
            tiny.call("step", wrong, 1)
    with pytest.raises(RuntimeError, match="step raised"):
        tiny.call("step", np.zeros(1), -1)


@posix
def test_code_that_cannot_be_trusted_or_linked_is_compiled_anew(tiny, machine):
    assert tiny.load()
    (file,) = machine.files()
    assert file.parent.stat().st_mode & 0o022 == 0
    build = store.read(file)
    file.chmod(0o666)
    assert not Library("tiny.code", lanes=2).load(compiling=False)
    store.write(file, build._replace(needs=["sumsq_has_no_such_symbol"]))
    again = Library("tiny.code", lanes=2)
    assert not again.load(compiling=False)
    assert again.call("step", np.zeros(1), 1) == 2


def test_no_module_of_entries_needs_numbas_runtime():
    files = [each for each in SOURCE.glob("sumsq/**/*.py") if re.search(rb"(?m)^@entry", each.read_bytes())]
    assert {".".join(file.relative_to(SOURCE).with_suffix("").parts) for file in files} == set(MODULES)
    for library in map(Library, MODULES):
        assert library.load()
        assert set(library.needs) <= set(compiler.RUNTIME.split())


# A fit that is large enough to want the kernels, in a process that tells of any warning.
FIT = """
import sys, warnings, numpy, sumsq
warnings.simplefilter("error")
x = numpy.arange(1e6)
print(sumsq.ols(x=x, y=3 * x).coef["x1"], "numba" in sys.modules)
"""
# In place of the launch, this tells what would have been launched.
LAUNCHES = "import subprocess; subprocess.call = lambda command, **_: print(*command[-2:]) or 0\n"


def test_a_first_fit_leaves_the_compiling_to_another_process(machine):
    assert machine.run(LAUNCHES + FIT) == "sumsq.sums.kernels.cross 10\n3.0 False"


@pytest.mark.parametrize(
    ("script", "variables"),
    [
        ("import sys; sys.frozen = True", {}),
        ("import sys; sys.executable = '/opt/editor'", {}),
        ("", {"NUMBA_DISABLE_JIT": "1"}),
        ("", {"NUMBA_CACHE_DIR": __file__}),
    ],
    ids=["frozen", "embedded", "turned off", "nowhere to write"],
)
def test_no_process_is_started_where_it_would_do_harm_or_nothing(machine, script, variables):
    assert machine.run(LAUNCHES + script + FIT, **variables) == "3.0 False"


def test_the_other_process_outlives_its_parent_and_the_next_one_gets_the_kernel(machine):
    from filelock import FileLock

    for module in MODULES:  # so that only the tiny one is missing
        file = Library(module)._file
        (machine.folder / "cache/sumsq").mkdir(parents=True, exist_ok=True)
        shutil.copy(file, machine.folder / "cache/sumsq")
    start = "from sumsq.native import background; print(background.start('tiny.code', is_urgent=True))"
    assert machine.run(start, PYTHONWARNINGS="error") == "True"
    deadline = time.monotonic() + 100
    while not any(file.name.startswith("tiny") for file in machine.files()) and time.monotonic() < deadline:
        time.sleep(0.1)
    assert machine.run(USE, "cache only") == LOADED
    with FileLock(machine.folder / "cache/sumsq/filling.lock", timeout=100):
        assert not [file for file in machine.files() if file.suffix == ".part"]


def test_the_command_compiles_all_or_says_why_not(run, monkeypatch):
    assert run("compile").out == f"{store.folder()}\n"
    monkeypatch.setenv("NUMBA_CACHE_DIR", __file__)
    assert "Set NUMBA_CACHE_DIR" in run("compile").err


def test_a_deleted_working_folder_starts_no_process(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend("")
    monkeypatch.chdir(tmp_path)
    tmp_path.rmdir()
    assert not background._launch("tiny.code", 0)
