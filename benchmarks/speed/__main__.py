"""Times fitproof beside the fastest peer: `python -m benchmarks.speed [WORD ...]`.

Each module here with a `CASES` list adds rows. Words keep only the rows that mention one. A time
is the median of three to seven runs after one that warms up.
"""

import pkgutil
import sys
from importlib import import_module
from pathlib import Path

from benchmarks.speed.harness import compare


def cases():
    for module in pkgutil.iter_modules([str(Path(__file__).parent)]):
        if not module.name.startswith("_"):
            yield from getattr(import_module(f"benchmarks.speed.{module.name}"), "CASES", ())


def shown(seconds, megabytes):
    return f"{seconds:.3g} s" + (f", {megabytes:,.0f} MB" if megabytes else "")


if __name__ == "__main__":
    print("| Work | Peer | Its time | fitproof | Ratio | Target |\n|---|---|--:|--:|--:|--:|")
    for case in cases():
        if any(word in case.work for word in sys.argv[1:] or [""]):
            ours, peer = compare(case)
            ratio = f"{peer[0] / ours[0]:,.1f}x"
            cells = (
                case.work,
                case.peer_name,
                shown(*peer),
                shown(*ours),
                ratio,
                f"{case.target:g}x",
            )
            print(f"| {' | '.join(cells)} |", flush=True)
