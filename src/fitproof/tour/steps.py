"""The demo's tour: a small project, taken through each command as a user would type it."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import msgspec
import polars as pl

from fitproof.errors import InputError
from fitproof.io.export import write_table
from fitproof.io.files import write_text
from fitproof.options import in_shell
from fitproof.progress import track
from fitproof.report.report import Report
from fitproof.results.findings import DetailTable
from fitproof.results.result import Verdict
from fitproof.tour.flights import CREDIT, demo_data

STEP_TABLE = DetailTable("steps", dict.fromkeys(("command", "headline", "report"), pl.String))
_TRAINED = "--target late --model model.py:trained"
_TEST = f"split/test.parquet {_TRAINED}"
_TRAIN = "split/train.parquet --target late --model model.py:pipeline"
STEPS = (
    "split flights.parquet --time date",
    f"crossval {_TRAIN} --unit date",
    f"backtest {_TRAIN} --every month",
    f"evaluate {_TEST} --train split/train.parquet --by origin --cost fp=10,fn=40",
    f"explain {_TEST}",
    f"compare {_TEST} --baseline score_logistic --by origin",
    f"monitor split/test.parquet production.parquet {_TRAINED} --every week",
    f"init {_TEST} --criteria 'roc_auc>=0.55' --goal 'Warn passengers of late flights.'",
    "check",
    "accept",
    "history",
)
_PAGES = {"demo": "index.html"} | {name: f"{name}.html" for name, *_ in map(str.split, STEPS)}


def tour(folder: Path, seen_from: Path) -> Report:
    """The links of the result that is returned start from the folder `seen_from`."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f'"{folder}" is in use. Give --tour a new or empty folder.')
    flights = demo_data().drop("arr_delay", "score_boosted", "tailnum")
    live = pl.col("date").dt.month() > 10
    write_table(flights.filter(~live), folder / "flights.parquet")
    write_table(flights.filter(live).drop("late"), folder / "production.parquet")
    write_text(folder / "model.py", Path(__file__).with_name("model.py").read_text("utf-8"))
    steps = [_run(step, folder) for step in track(STEPS, "Running each command")]
    where = (
        f'Its data, model and reports are in the folder "{folder}". Run any step again from there.'
    )
    way = Path(os.path.relpath(folder, seen_from))
    overview = Report.of(
        STEP_TABLE.of(steps),
        command="demo",
        rows={"read": flights.height, "used": flights.height},
        verdict=Verdict("neutral", "One model of late flights, from split to monitor.", [where]),
        notes=[CREDIT],
        about={"links": {name: (way / page).as_posix() for name, page in _PAGES.items()}},
    )

    def save_index() -> None:
        index = Report.from_dict(overview.to_dict())
        index.about["links"] = _PAGES
        index.save(folder / _PAGES["demo"])

    overview.when_final.append(save_index)
    return overview


def _run(step: str, folder: Path) -> dict[str, str]:
    name, *arguments = shlex.split(step)
    command = [sys.executable, "-m", "fitproof", name, *arguments, "--no-report", "--json", "-"]
    done = subprocess.run(command, cwd=folder, capture_output=True, check=False)
    typed, page = f"fitproof {step}", folder / _PAGES[name]
    if not done.stdout:
        raise RuntimeError(f"`{typed}` failed: {done.stderr.decode(errors='replace')}")
    result = Report.from_dict(msgspec.json.decode(done.stdout))
    result.about["links"] = _PAGES
    with in_shell():
        result.save(page)
    return {"command": typed, "headline": result.verdict.headline, "report": str(page)}
