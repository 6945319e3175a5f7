"""The demo's tour: a small project, taken through each command as a user would type it."""

import subprocess
import sys
from pathlib import Path

import msgspec
import polars as pl

from fitproof.errors import InputError
from fitproof.io.export import write_table
from fitproof.io.files import write_text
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
    f"init {_TEST} --criteria roc_auc>=0.55",
    "check",
    "accept",
    "history",
)


def tour(folder: Path) -> Report:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f'"{folder}" is in use. Give --tour a new or empty folder.')
    flights = demo_data().drop("arr_delay", "score_boosted", "tailnum")
    live = pl.col("date").dt.month() > 10
    write_table(flights.filter(~live), folder / "flights.parquet")
    write_table(flights.filter(live).drop("late"), folder / "production.parquet")
    write_text(folder / "model.py", Path(__file__).with_name("model.py").read_text("utf-8"))
    steps = [_run(step.split(), folder) for step in track(STEPS, "Running each command")]
    where = f"Its data, model and reports are in {folder}. Run any step again from there."
    return Report.of(
        STEP_TABLE.of(steps),
        command="demo",
        rows={"read": flights.height, "used": flights.height},
        verdict=Verdict("neutral", "One model of late flights, from split to monitor.", [where]),
        notes=[CREDIT],
    )


def _run(arguments: list[str], folder: Path) -> dict[str, str]:
    page = f"{arguments[0]}.html"
    command = [sys.executable, "-m", "fitproof", *arguments, "--report", page, "--json", "-"]
    done = subprocess.run(command, cwd=folder, capture_output=True, check=False)
    typed = "fitproof " + " ".join(f'"{word}"' if ">" in word else word for word in arguments)
    if not done.stdout:
        raise RuntimeError(f"`{typed}` failed: {done.stderr.decode(errors='replace')}")
    verdict = msgspec.json.decode(done.stdout)["verdict"]
    return {"command": typed, "headline": verdict["headline"], "report": str(folder / page)}
