"""The options of an experiment, and the trial and goals that they pick out of a log."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import polars as pl

from fitproof.analyses.experiments.lift import Goal
from fitproof.analyses.experiments.log import Log, Logged
from fitproof.analyses.experiments.outcomes import Mean, Scored
from fitproof.analyses.experiments.planning import amount
from fitproof.analyses.experiments.trial import Trial, cut_steps, numbered
from fitproof.data.cells import some
from fitproof.data.context import Context
from fitproof.data.dataset import Dataset
from fitproof.data.inference import infer_time
from fitproof.data.labels import coder
from fitproof.data.layout import Layout
from fitproof.data.load import load
from fitproof.data.parsing.words import spelled
from fitproof.data.roles import Roles
from fitproof.engine.scoring import MARGIN, Scoring, choose_metrics
from fitproof.errors import InputError
from fitproof.options import Column, Source, option
from fitproof.results.phrases import quoted
from fitproof.stats.metrics import find
from fitproof.stats.rows import Array, Groups, TaskKind

MOST_ARMS = 50
_SCORING = ("target", "prediction", "score", "class_scores", "task", "positive", "threshold")


@dataclass(kw_only=True)
class Predicted:
    """For a metric, such as precision, as --outcome or --guardrail"""

    target: Column = option("the true label or number", metavar="COLUMN")
    prediction: Column = option("what each row's model predicted", metavar="COLUMN")
    score: Column = option("the score that each row's model gave", metavar="COLUMN")
    class_scores: Column = option("one column per class, matched by name", metavar="A,B,C")
    task: TaskKind | None = option("what is predicted (default: inferred)")
    positive: Any = option("the positive class of a binary task", metavar="CLASS")
    threshold: float | None = option("the score from which a row is called positive (default: 0.5)")


@dataclass(kw_only=True)
class Experiment(Logged, Predicted):
    """The experiment"""

    arm: Column = option("the arm that each row was in", metavar="COLUMN")
    control: Any = option("the arm to compare the others with", metavar="NAME")
    per: Column = option(
        "the outcome's denominator; the unit's column gives totals per unit", metavar="COLUMN"
    )
    covariate: Column = option(
        "a value from before the experiment, to reduce the noise", metavar="COLUMN"
    )
    guardrail: Sequence[str] = option(
        "a column or metric and how far it may move: latency=+5%, recall=-0.01; repeatable",
        (),
        metavar="NAME=LIMIT",
        repeat=True,
    )
    split: Any = option("the split that is planned now: old=90,new=10", metavar="ARM=SHARE,...")
    time: Column = option("a timestamp", metavar="COLUMN")
    every: Literal["hour", "day", "week", "month"] | None = option("cut --time into periods")
    period: Column = option("ready-made periods", metavar="COLUMN")
    margin: float | None = option(
        "the smallest gain that matters (default: 2% of the control's value)", between=(0, 1e300)
    )
    fixed_horizon: bool = option("narrower intervals that hold for one planned look only", False)
    bandit: bool = option("give each arm's share for the next period, by Thompson sampling", False)
    floor: float = option("the least share that the bandit gives an arm", 0.05, between=(1e-3, 0.5))

    def planned(self) -> dict[str, float]:
        """The shares of --split, which add up to 1."""
        given = self.split
        if not isinstance(given, Mapping):
            given = dict(part.rpartition("=")[::2] for part in str(given).split(","))
        shares = {str(arm).strip(): amount(x, "A share in --split")[0] for arm, x in given.items()}
        if len(shares) < 2 or "" in shares or min(shares.values()) < 0 or not any(shares.values()):
            raise InputError(f"--split is {quoted(self.split)}. Give one like old=90,new=10.")
        return {arm: share / sum(shares.values()) for arm, share in shares.items()}


class Setup:
    """`goals` holds the outcome and then the guardrails. `days` is how long the log runs."""

    def __init__(self, source: Source, options: Experiment) -> None:
        for role in ("arm", "outcome"):
            if getattr(options, role) is None:
                raise InputError(f"Which column is the {role}? Add --{role}.")
        named = isinstance(options.outcome, str)  # it may name a metric
        roles = ("arm", "per", "covariate", "time", "period", *["outcome"] * (not named))
        self.log = log = Log(source, options, {role: getattr(options, role) for role in roles})
        self.options, self.days = options, 0.0
        wanted = [(options.outcome if named else "outcome", None), *map(_limit, options.guardrail)]
        metrics = [name for name, _ in wanted if self._is_metric(name)]
        dataset = self._predictions() if metrics else None
        log.require_labels(log.columns["arm"])
        for name, limit in wanted:
            if name not in metrics:
                log.require_amounts(log.table.find(name, "--guardrail" if limit else "--outcome"))
        self._check_extras(scored=wanted[0][0] in metrics)
        self.trial = self._trial(self._clock())
        if dataset and log.cells.kept is not None:
            had = np.arange(len(dataset)) if dataset.position is None else dataset.position
            dataset = dataset.take(np.searchsorted(had, log.cells.kept))
        self.goals = [
            self._scored(dataset, *each) if dataset and each[0] in metrics else self._mean(*each)
            for each in wanted
        ]
        if len({goal.name for goal in self.goals}) < len(wanted):
            raise InputError(f"{some([name for name, _ in wanted])} repeat a name. Give each once.")

    @property
    def planned(self) -> Array | None:
        """Each arm's planned share."""
        if self.options.split is None:
            return None
        arms, shares = self.trial.arms.labels, self.options.planned()
        codes = list(map(coder(arms), shares))
        if sorted(codes) != list(range(len(arms))):
            problem = f"--split names {some(list(shares))}, but the log has {some(arms)}"
            raise InputError(f"{problem}. Give a share for each arm.")
        return np.array(list(shares.values()))[np.argsort(codes)]

    def _is_metric(self, name: str) -> bool:
        try:
            return not self.log.table.has(name) and (":" in name or bool(find(name.lower())))
        except InputError:
            return False

    def _predictions(self) -> Dataset:
        log, given = self.log, {role: getattr(self.options, role) for role in _SCORING}
        given |= {role: log.columns.get(role) for role in ("time", "period")}
        roles = Roles(**given, drop_missing=self.options.drop_missing)
        roles.ignore = [c for role, c in log.columns.items() if role in ("arm", "probability")]
        dataset = load(log.table, roles, features=False)
        if len(dataset.models) > 1:
            raise InputError("Give one column of predictions: those of each row's own arm.")
        log.cells.notes += [note for note in dataset.notes if not note.startswith("Left out")]
        if dataset.position is not None:
            gone = np.isin(np.arange(len(log.table)), dataset.position, invert=True)
            log.cells.leave_out(log.cells.of(gone), "missing", "that cannot be scored")
        return dataset

    def _check_extras(self, scored: bool) -> None:
        cells, columns = self.log.cells, self.log.columns
        if scored and {"per", "covariate"} & set(columns):
            raise InputError("--per and --covariate go with a column as --outcome, not a metric.")
        if (per := columns.get("per")) and per != columns.get("unit"):
            self.log.require_amounts(per)
            cells.refuse(per, self.log.amounts(per) < 0, "A denominator cannot be negative.")
        if column := columns.get("covariate"):
            cells.require_numbers(column, gaps=True)
            if np.isnan(cells.numbers(column)).all():
                raise InputError(f"Column {quoted(column)} is empty. Leave out --covariate.")

    def _clock(self) -> Groups | None:
        """The steps of time: the periods if there are some, and else slices of the timestamps."""
        log, options = self.log, self.options
        layout = Layout(dict(log.columns))
        if not {"time", "period"} & set(log.columns):
            infer_time(log.cells, layout, needed=bool(options.every))
        if "time" not in layout.roles:
            log.infer("period", {"period", "day", "week", "batch"})
        roles = {
            role: c
            for role, c in (layout.roles | log.columns).items()
            if role in ("time", "period")
        }
        told = Roles(time=options.time, every=options.every, timezone=options.timezone)
        fields = Context(log.cells, Layout(roles), told).fields(None)
        time, periods = fields["time"], fields.get("periods")
        if dated := time is not None and time.dtype.kind == "M":
            time = time.view(np.int64)
        if periods:
            codes, starts = cut_steps(periods.codes)
            labels = [periods.labels[start] for start in starts]
        elif time is not None:
            codes, starts = cut_steps(time)
            labels = _moments(starts, dated, options.timezone)
        else:
            return None
        if dated:  # a column of dates covers its last day too
            length = int(time.max() - time.min()) / 86_400e6
            self.days = length + (length % 1 == 0)
        return Groups(codes, tuple(labels))

    def _trial(self, steps: Groups | None) -> Trial:
        log, control = self.log, self.options.control
        arms, column = log.labels("arm"), quoted(log.columns["arm"])
        if not 2 <= len(arms) <= MOST_ARMS:
            problem = f"Column {column} holds {some(arms.labels)}"
            raise InputError(f"{problem}. --arm needs a column of 2 to {MOST_ARMS} arms.")
        if (code := coder(arms.labels)("control" if control is None else control)) < 0:
            problem = (
                "Which is the control?"
                if control is None
                else f"There is no arm {quoted(control)}."
            )
            raise InputError(f"{problem} Give --control {some(arms.labels, 'or')}.")
        unit = None if log.units is None else numbered(log.units)
        if unit is not None and unit.max() + 1 == len(unit):
            unit = None
        return Trial(arms, code, unit, steps, log.numbers("probability"))

    def _mean(self, name: str, limit: tuple[float, bool] | None) -> Goal:
        log, trial = self.log, self.trial
        column = log.table.find(name, "--outcome")
        values, title = log.amounts(column), quoted(column)
        if limit:
            if not limit[0]:
                raise InputError(f"Say how far {title} may rise or fall: --guardrail {name}=+5%.")
            return Goal(
                f"mean_{column}",
                title,
                Mean(values),
                -int(np.sign(limit[0])),
                abs(limit[0]),
                limit[1],
            )
        per = None
        if over := log.columns.get("per"):
            title += f" per {quoted(over)}"
            per = trial.once_each() if over == log.columns.get("unit") else log.amounts(over)
        return Goal("mean", title, Mean(values, per), 1 if self.options.better == "higher" else -1)

    def _scored(self, dataset: Dataset, name: str, limit: tuple[float, bool] | None) -> Goal:
        metric = choose_metrics(dataset, Scoring(metric=[name]))[0]
        if metric.direction == "zero":
            raise InputError(f"Neither more nor less {metric.name} is better. Use mae instead.")
        goal = Goal(metric.name, metric.name, Scored(dataset, metric), int(metric.advantage(1)))
        if limit is None:
            return goal
        size, relative = limit if limit[0] else (MARGIN, True)
        return replace(goal, limit=abs(size), relative=relative)


def _limit(guardrail: str) -> tuple[str, tuple[float, bool]]:
    """A guardrail's name and its limit, which is 0 where none is given."""
    name, equals, limit = guardrail.rpartition("=")
    if not equals:
        return guardrail, (0.0, False)
    size, relative = amount(limit, f"The limit in --guardrail {name}")
    if not size or limit.strip()[0] not in "+-":
        problem = f"--guardrail is {quoted(guardrail)}"
        raise InputError(f"{problem}. Give a limit with a sign: +5% to rise, or -0.01 to fall.")
    return name.strip(), (size, relative)


def _moments(ticks: Array, dated: bool, zone: str) -> list[str]:
    if not dated:
        return spelled(pl.Series(ticks)).to_list()
    local = pl.Series(ticks).cast(pl.Datetime("us", "UTC")).dt.convert_time_zone(zone)
    minutes = local.dt.truncate("1m")
    shown = spelled(minutes if minutes.is_unique().all() else local)
    return shown.str.replace(r"( \d\d:\d\d):00$", "${1}").to_list()
