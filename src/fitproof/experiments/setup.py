"""An experiment's options, and the trial and goals that they pick out of a log."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from fitproof.data.dataset import Dataset
from fitproof.data.encoding.context import Context
from fitproof.data.encoding.segments import range_edges, segments
from fitproof.data.labels import amounts, coder
from fitproof.data.load import load
from fitproof.data.roles import Length, Roles
from fitproof.data.roles.inference import infer_time
from fitproof.data.roles.layout import Layout
from fitproof.data.roles.naming import PERIODS
from fitproof.data.task import describe_metric, kind_names
from fitproof.engine.scoring import MARGIN, Scoring, choose_metrics
from fitproof.errors import InputError
from fitproof.experiments.lift import Goal
from fitproof.experiments.log import Log, Logged
from fitproof.experiments.outcomes import Mean, Scored
from fitproof.experiments.planning import Planning, amount
from fitproof.experiments.trial import Trial, cut_steps
from fitproof.io.parsing.words import spelled
from fitproof.options import Column, Given, Label, mention, option
from fitproof.results.notes import notes_without
from fitproof.results.phrases import quoted, some
from fitproof.stats.arrays import dense_ranks, divide
from fitproof.stats.rows import Array, Groups

_MOST_ARMS = 50
_SCORING = ("target", "prediction", "score", "class_scores", "task", "positive", "threshold")


@dataclass(frozen=True, kw_only=True)
class Predicted:
    """For a metric, such as precision, as --outcome or --guardrail"""

    target: Given[Column] = option("the true label or number", metavar="COLUMN")
    prediction: Given[Column] = option("what each row's model predicted", metavar="COLUMN")
    score: Given[Column] = option("the score that each row's model gave", metavar="COLUMN")
    class_scores: Given[Column] = option("one column per class, matched by name", metavar="A,B,C")
    task: str | None = option(
        "what is predicted (default: inferred)", metavar="|".join(kind_names())
    )
    positive: Given[Label] = option("the positive class of a binary task", metavar="CLASS")
    threshold: float | None = option("the score from which a row is called positive (default: 0.5)")


@dataclass(frozen=True, kw_only=True)
class ExperimentOptions(Logged, Predicted, Planning):
    """The experiment"""

    arm: Given[Column] = option("the arm that each row was in", metavar="COLUMN")
    control: Given[Label] = option("the arm to compare the others with", metavar="NAME")
    per: Given[Column] = option(
        "the outcome's denominator; the unit's column gives totals per unit", metavar="COLUMN"
    )
    covariate: Given[Column] = option(
        "a value from before the experiment, to reduce the noise", metavar="COLUMN"
    )
    guardrail: Sequence[str] = option(
        "a column or metric and how far it may move: latency=+5%, recall=-0.01; repeatable",
        (),
        metavar="NAME=LIMIT",
        repeat=True,
    )
    by: Sequence[str] = option(
        "segments, fixed before the experiment, to give the lift in; repeatable",
        (),
        metavar="COLUMN",
        repeat=True,
    )
    split: Given[str | Mapping[Any, float | str]] = option(
        "the split that is planned now: old=90,new=10", metavar="ARM=SHARE,..."
    )
    time: Given[Column] = option("a timestamp", metavar="COLUMN")
    every: Length | None = option("cut --time into periods")
    period: Given[Column] = option("ready-made periods", metavar="COLUMN")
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


def parse_guardrail(guardrail: str) -> tuple[str, tuple[float, bool]]:
    """A guardrail's name and its limit, which is 0 where none is given."""
    name, equals, limit = guardrail.rpartition("=")
    if not equals:
        return guardrail, (0.0, False)
    size, relative = amount(limit, f"The limit in --guardrail {name}")
    if not size or limit.strip()[0] not in "+-":
        problem = f"--guardrail is {quoted(guardrail)}"
        raise InputError(f"{problem}. Give a limit with a sign: +5% to rise, or -0.01 to fall.")
    return name.strip(), (size, relative)


class Setup:
    """`goals` holds the outcome and then the guardrails. `days` is how long the log runs.

    If `absent` arms leave nothing to compare, there are no goals and no trial.
    """

    def __init__(self, options: ExperimentOptions) -> None:
        options.require("arm", "outcome")
        named = isinstance(options.outcome, str)  # it may name a metric
        roles = ("arm", "per", "covariate", "time", "period", *(() if named else ["outcome"]))
        guardrails = list(map(parse_guardrail, options.guardrail))
        further = [*([str(options.outcome)] if named else []), *dict(guardrails), *options.by]
        self.log = log = Log(options, roles, further)
        self.options, self.days = options, 0.0
        wanted = [(str(options.outcome) if named else log.columns["outcome"], None), *guardrails]
        metrics = [name for name, _ in wanted if self._is_metric(name)]
        dataset = self._predictions() if metrics else None
        columns = [
            log.table.find(name, "--guardrail" if limit else "--outcome")
            for name, limit in wanted
            if name not in metrics
        ]
        log.require_labels(log.columns["arm"])
        for column in columns:
            log.require_amounts(column)
        self._check_extras(scored=wanted[0][0] in metrics)
        steps = self._clock()
        self.absent = self._absent()
        self.goals: list[Goal] = []
        control = "control" if options.control is None else options.control
        if self.absent and (len(log.labels("arm")) < 2 or coder(list(self.absent))(control) >= 0):
            return
        self.trial = self._trial(steps)
        self.segments = [self._segments(name) for name in dict.fromkeys(options.by)]
        if dataset and log.cells.kept is not None:
            rows = np.arange(len(dataset)) if dataset.position is None else dataset.position
            dataset = dataset.take(np.searchsorted(rows, log.cells.kept))
        self.goals = [
            self._scored(dataset, *each) if dataset and each[0] in metrics else self._mean(*each)
            for each in wanted
        ]
        if len({goal.name for goal in self.goals}) < len(wanted):
            raise InputError(f"{some([name for name, _ in wanted])} repeat a name. Give each once.")

    @property
    def rows(self) -> dict[str, int]:
        """The `rows` of the result."""
        rows, unmatched = self.log.rows, self.trial.unmatched
        left_out = {"one_arm_only": unmatched} if unmatched else {}
        return rows | {"used": rows["used"] - unmatched} | left_out

    @property
    def planned(self) -> Array | None:
        """The planned share of each arm that has rows."""
        if self.options.split is None:
            return None
        plan = self.options.planned()
        shares = np.array(list(plan.values()))[list(map(coder(list(plan)), self.trial.arms.labels))]
        return np.nan_to_num(divide(shares, shares.sum()))

    def _absent(self) -> dict[str, float]:
        """The arms that were planned or logged and have no row in use, with their shares."""
        log, present = self.log, self.log.labels("arm").labels
        if self.options.split is None:
            if log.cells.kept is None:
                return {}
            logged = log.table.categories(log.columns["arm"])
            sizes = np.bincount(logged.codes[logged.codes >= 0])
            shares = dict(zip(logged.labels, (sizes / sizes.sum()).tolist(), strict=True))
        else:
            shares = self.options.planned()
            if min(map(coder(list(shares)), present)) < 0:
                problem = f"--split names {some(list(shares))}, but the log has {some(present)}"
                raise InputError(f"{problem}. Give a share for each arm.")
        code = coder(present)
        return {arm: share for arm, share in shares.items() if share and code(arm) < 0}

    def _is_metric(self, name: str) -> bool:
        return not self.log.table.has(name) and (":" in name or bool(describe_metric(name.lower())))

    def _predictions(self) -> Dataset:
        log, given = self.log, {role: getattr(self.options, role) for role in _SCORING}
        given |= {role: log.columns.get(role) for role in ("time", "period")}
        ignore = [*log.ignored, log.columns["arm"], *filter(None, [log.columns.get("probability")])]
        roles = Roles(**given, ignore=ignore, drop_missing=self.options.drop_missing)
        dataset = load(log.table, roles, features=False)
        if len(dataset.models) > 1:
            raise InputError("Give one column of predictions: those of each row's own arm.")
        log.cells.notes += notes_without(dataset.notes, "left_out")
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
            cells.refuse(per, amounts(cells, per) < 0, "A denominator cannot be negative.")
        if column := columns.get("covariate"):
            cells.require_numbers(column, gaps=True)
            if np.isnan(cells.numbers(column)).all():
                raise InputError(f"Column {quoted(column)} is empty. Leave out --covariate.")

    def _clock(self) -> Groups | None:
        """The steps of time: the periods if there are some, and else slices of the timestamps."""
        log, options = self.log, self.options
        layout = Layout(dict(log.columns), ignore=log.ignored)
        if not {"time", "period"} & set(log.columns):
            infer_time(log.cells, layout, needed=bool(options.every))
        if "time" not in layout.roles:
            log.infer("period", PERIODS)
        known = layout.roles | log.columns
        roles = {role: column for role, column in known.items() if role in ("time", "period")}
        timing = Roles(time=options.time, every=options.every, timezone=options.timezone)
        fields = Context(log.cells, Layout(roles), timing).fields()
        time, periods = fields["time"], fields.get("periods")
        if dated := time is not None and time.dtype.kind == "M":
            time = time.view(np.int64)
        if periods:
            codes, starts = cut_steps(periods.codes)
            labels = [periods.labels[start] for start in starts]
        elif time is not None:
            codes, starts = cut_steps(time)
            labels = _moments(starts, dated, fields["zone"])
        else:
            return None
        if dated:  # a column of dates covers its last day too
            length = int(time.max() - time.min()) / 86_400e6
            self.days = length + (length % 1 == 0)
        return Groups(codes, tuple(labels))

    def _trial(self, steps: Groups | None) -> Trial:
        log, control = self.log, self.options.control
        arms, column = log.labels("arm"), quoted(log.columns["arm"])
        if not 2 <= len(arms) <= _MOST_ARMS:
            problem = f"Column {column} holds {some(arms.labels)}"
            raise InputError(f"{problem}. --arm needs a column of 2 to {_MOST_ARMS} arms.")
        code_of, choices = coder(arms.labels), f"Give --control {some(arms.labels, 'or')}."
        if control is None:
            is_yes_or_no = sorted(map(code_of, "01")) == list(range(len(arms)))
            if (code := code_of("0" if is_yes_or_no else "control")) < 0:
                raise InputError(f"Which is the control? {choices}")
            log.cells.notes.append(f"Inferred {mention('control', arms.labels[code])}.")
        elif (code := code_of(control)) < 0:
            raise InputError(f"There is no arm {quoted(control)}. {choices}")
        unit = None if log.units is None else dense_ranks(log.units)
        if unit is not None and unit.max() + 1 == len(unit):
            unit = None
        trial = Trial(arms, code, unit, steps, log.numbers("probability"))
        if trial.unmatched > 0.99 * len(log.cells):
            raise InputError(
                "The arms hardly ever ran at the same time, so time could explain any difference. "
                "If whole days were randomised, give their column as --unit."
            )
        return trial

    def _segments(self, name: str) -> Groups:
        log, trial = self.log, self.trial
        column = log.table.find(name, "--by")
        if column == log.columns["arm"]:
            raise InputError("--by names the arm. Give a column that the arm cannot change.")
        groups = segments(log.cells, column, range_edges(log.cells, column, None))
        totals = log.columns.get("per") == log.columns.get("unit")
        if totals and replace(trial, arms=groups).switchers:
            raise InputError(
                f"Some units are in several segments of {quoted(column)}, so they have no total "
                "in one. Leave out --per, or give --by a column that is fixed for each unit."
            )
        return Groups(groups.codes, tuple(f"{column} = {label}" for label in groups.labels))

    def _mean(self, name: str, limit: tuple[float, bool] | None) -> Goal:
        log, trial = self.log, self.trial
        column = log.table.find(name, "--outcome")
        values, title = amounts(log.cells, column), quoted(column)
        if limit:
            if not limit[0]:
                raise InputError(f"Say how far {title} may rise or fall: --guardrail {name}=+5%.")
            size, relative = limit
            sign = -1 if size > 0 else 1  # a limit on a rise says that less is better
            return Goal(f"mean_{column}", title, Mean(values), sign, abs(size), relative)
        per = None
        if over := log.columns.get("per"):
            title += f" per {quoted(over)}"
            per = trial.once_each() if over == log.columns.get("unit") else amounts(log.cells, over)
        return Goal("mean", title, Mean(values, per), 1 if self.options.better == "higher" else -1)

    def _scored(self, dataset: Dataset, name: str, limit: tuple[float, bool] | None) -> Goal:
        metric = choose_metrics(dataset, Scoring(metric=[name]))[0]
        if not metric.directed:
            raise InputError(f"Neither more nor less {metric.name} is better. Use mae instead.")
        goal = Goal(metric.name, metric.name, Scored(dataset, metric), int(metric.advantage(1)))
        if limit is None:
            return goal
        size, relative = limit if limit[0] else (MARGIN, True)
        return replace(goal, limit=abs(size), relative=relative)


def _moments(ticks: Array, dated: bool, zone: str) -> list[str]:
    if not dated:
        return spelled(pl.Series(ticks)).to_list()
    local = pl.Series(ticks).cast(pl.Datetime("us", "UTC")).dt.convert_time_zone(zone)
    minutes = local.dt.truncate("1m")
    shown = spelled(minutes if minutes.is_unique().all() else local)
    return shown.str.replace(r"( \d\d:\d\d):00$", "${1}").to_list()
