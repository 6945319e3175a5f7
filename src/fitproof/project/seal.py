"""The sealed part of a split: its record, and the watch that every command keeps for it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path
from typing import TypeVar

import msgspec

from fitproof.errors import InputError
from fitproof.io.files import locked, write_text
from fitproof.io.store import read_record
from fitproof.io.table import Table, inspected, inspector
from fitproof.project.fingerprints import Fingerprint
from fitproof.results.findings import Check, Evidence, Finding
from fitproof.results.phrases import counted, quoted
from fitproof.results.result import Result

Made = TypeVar("Made", bound=Result)
FORMAT = 1
_RECORDS = Path(".fitproof", "seals")


@dataclass(frozen=True, order=True)
class Opening:
    time: str
    command: str
    data: str


@dataclass
class Seal:
    """Its record is kept twice: in the project, and beside the parts so that it moves with them."""

    file: str
    homes: list[str]
    fingerprint: Fingerprint
    openings: list[Opening] = field(default_factory=list)
    superseded: bool = False  # its rows were dealt again, so only the part as a whole is sealed
    hides: list[str] = field(default_factory=list)  # others' seals, superseded where this is seen
    format: int = FORMAT

    @property
    def path(self) -> Path:
        """The sealed file, as the current folder reaches it."""
        places = (Path(home, Path(self.file).name) for home in self.homes)
        path = next(filter(Path.is_file, places), Path(self.file))
        return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path

    @property
    def name(self) -> str:
        return f"{sha256(msgspec.json.encode(self.fingerprint)).hexdigest()[:16]}.json"

    def save(self) -> None:
        """Add what other runs have recorded, and write each copy that still has a home."""
        copies = [Path(home, _RECORDS, self.name) for home in self.homes if Path(home).is_dir()]
        with locked(copies[0]):
            known = [opening for c in copies if c.is_file() for opening in _read(c).openings]
            self.openings = sorted({*self.openings, *known})
            for copy in copies:
                write_text(copy, msgspec.json.encode(self).decode())


def seals_near(project: Path, table: Table) -> list[Seal]:
    """Those recorded in or above the project's folder and the folders of the table's files."""
    starts = dict.fromkeys([project.resolve(), *(file.resolve().parent for file in table.files)])
    seals: dict[str, Seal] = {}
    for home in dict.fromkeys(f for start in starts for f in (start, *start.parents)):
        for record in sorted((home / _RECORDS).glob("*.json")):
            seal = seals.setdefault(record.name, _read(record))
            seal.homes = list(dict.fromkeys([*seal.homes, str(home)]))
    return list(seals.values())


def seal_part(table: Table, fingerprint: Fingerprint, file: Path, project: Path) -> Evidence:
    """Record a new seal. It supersedes those of this project whose rows were just dealt again."""
    homes = list(dict.fromkeys(str(home.resolve()) for home in (project, file.parent)))
    seal = Seal(file.as_posix(), homes, fingerprint)
    earlier = [
        other
        for other in seals_near(project, table)
        if other.name != seal.name and not other.superseded and other.fingerprint.is_among(table)
    ]
    superseded = []
    for other in earlier:
        above = any(Path(home) in project.resolve().parents for home in other.homes)
        if homes[-1] not in other.homes and (above or homes[0] not in other.homes):
            seal.hides.append(other.name)  # another project still works with its parts
        else:
            superseded.append(other)
            seal.homes = list(dict.fromkeys([*seal.homes, *other.homes]))  # it takes over there
    seal.save()  # first, so that the rows are never without a seal
    for other in superseded:
        other.superseded = True
        other.save()
    return Evidence.checked("split-again", map(_split_again, earlier))


def run_under_seals(run: Callable[[], Made], command: str, project: Path, unseal: bool) -> Made:
    """Run a command, refusing sealed rows or, with `unseal`, recording that they were opened."""
    opened: dict[str, tuple[Seal, str]] = {}

    def inspect(table: Table, target: str) -> None:
        near = seals_near(project, table)
        hidden = {name for seal in near if not seal.superseded for name in seal.hides}
        current = [seal for seal in near if not seal.superseded and seal.name not in hidden]
        whole = [seal for seal in near if seal.fingerprint.is_all_of(table, target)]
        covering = whole + [s for s in current if s not in whole and s.fingerprint.is_among(table)]
        if covering and not unseal:
            again = any(seal.superseded or seal.hides for seal in near)
            raise InputError(_refusal(table, covering[0], bool(whole), again))
        opened.update({seal.name: (seal, table.name) for seal in covering})

    # A command that another one runs stays under the first one's inspector.
    with inspected(inspector.get() or inspect):
        result = run()
    for seal, data in opened.values():  # once there is a result, and before anyone sees it
        seal.openings.append(Opening(datetime.now(UTC).isoformat(), command, data))
        seal.save()
    if opened:
        _note_openings(result, max((seal.openings for seal, _ in opened.values()), key=len))
    return result


def _refusal(table: Table, seal: Seal, whole: bool, again: bool) -> str:
    """`whole` is for the sealed part itself, and `again` for data that was split several times."""
    if whole:
        return (
            f"{table.name} is the part that `fitproof split` sealed. Once the model is final, add "
            "--unseal, which is recorded."
        )
    train, both = (seal.path.with_stem(stem).as_posix() for stem in ("train", "t*"))
    which = "the latest `fitproof split`" if again else "`fitproof split`"
    message = (
        f'{table.name} includes the rows that {which} sealed in "{seal.path.as_posix()}". Use '
        f'"{train}" instead, or "{both}" for all the other rows. Once the model is final, add '
        "--unseal, which is recorded."
    )
    if again:
        message += " To go back to an earlier split, make it again with --overwrite."
    return message


def _read(record: Path) -> Seal:
    return read_record(record, Seal, FORMAT, "delete it to lift the seal")


def _note_openings(result: Result, openings: list[Opening]) -> None:
    result.notes.append(f"Recorded opening {len(openings)} of the sealed rows.")
    result.checks.append(Check("seal-reopened", "flagged" if openings[1:] else "passed"))
    if openings[1:]:
        finding = Finding(
            "seal-reopened",
            "warning",
            f"These sealed rows have now been opened {len(openings)} "
            f"times, first by `{openings[0].command}` on {openings[0].time[:10]}.",
            "If the model was changed or chosen since, these numbers flatter it. Report those of "
            "the first opening, or seal new data.",
            evidence={"openings": msgspec.to_builtins(openings)},
        )
        result.findings.insert(sum(each.severity == "error" for each in result.findings), finding)
        again = "This is not the first look at these rows, so the numbers may flatter."
        result.verdict = result.verdict.with_warning(again)


def _split_again(seal: Seal) -> Finding:
    return Finding(
        "split-again",
        "warning",
        f"This data was split before: rows sealed in {quoted(seal.path.as_posix())} "
        f"(opened {counted(len(seal.openings), 'time')}) are now mixed in with the others.",
        "Keep to one split. The new sealed part may hold rows that a model was tuned on.",
        evidence={"openings": len(seal.openings)},
    )
