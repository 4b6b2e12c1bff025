"""What a plot needs to know of IPython, without importing it."""

import sys
from typing import Any


def is_running() -> bool:
    ipython = sys.modules.get("IPython")
    return ipython is not None and ipython.get_ipython() is not None


def nothing() -> None:
    """Display nothing."""


def silence(value: Any) -> None:
    """Keep a value's repr from being printed above the picture that it stands for."""
    value._ipython_display_ = nothing
