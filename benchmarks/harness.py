"""Times sumsq and its peers in turn, warm, in one run, and prints the ratios as Markdown."""

import gc
import sys
import time
import warnings
from collections.abc import Callable, Mapping

ROUNDS = 5
PATIENCE = 6.0  # seconds in all, after which a slow peer gets no more rounds

Work = Callable[[], object]


def wanted(name: str) -> bool:
    """Words on the command line choose the races whose names hold them."""
    return len(sys.argv) < 2 or any(word in name for word in sys.argv[1:])


def best_times(entrants: Mapping[str, Work], calls: int = 1) -> dict[str, float]:
    """Each round runs every entrant, so that a busy moment of the machine's hits them alike."""
    times: dict[str, list[float]] = {name: [] for name in entrants}
    with warnings.catch_warnings(action="ignore"):
        for _ in range(ROUNDS + 1):
            for name, work in entrants.items():
                if len(times[name]) < 2 or sum(times[name]) < PATIENCE:
                    gc.collect()
                    time.sleep(0.15)  # BLAS threads spin for a while after their work is done
                    start = time.perf_counter()
                    for _ in range(calls):
                        work()
                    times[name].append(time.perf_counter() - start)
    return {name: min(each[1:]) / calls for name, each in times.items()}


def heading() -> None:
    print("| Work | sumsq | Peer | Its time | Ratio | Target |\n|---|--:|---|--:|--:|--:|")


def race(name: str, ours: Work, peers: Mapping[str, tuple[Work, float | None]], calls: int = 1) -> None:
    """`peers` gives each one's work and the least ratio, its time over ours, that we aim for."""
    times = best_times({"sumsq": ours} | {peer: work for peer, (work, _) in peers.items()}, calls)
    first = f"{name} | {shown(times['sumsq'])}"
    for peer, (_, target) in peers.items():
        ratio = times[peer] / times["sumsq"]
        aim = "" if target is None else f"{target:g}×" + " **missed**" * (ratio < target)
        print(f"| {first} | {peer} | {shown(times[peer])} | {ratio:.2f}× | {aim} |", flush=True)
        first = " | "


def shown(seconds: float) -> str:
    return f"{seconds * 1000:,.{2 if seconds < 0.01 else 0}f} ms"
