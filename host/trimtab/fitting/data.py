"""Evenly sampled, standardised records, and the ways in which they are cut up for fitting."""

from dataclasses import dataclass, replace

import numpy as np

from trimtab.loop.rows import Row

START = 50  # readings from which a free run works out its starting state
FOLDS = 3  # unbroken parts of the log, each of which is held out in turn


@dataclass(frozen=True)
class Stretch:
    u: Row  # a row for each input, the command first
    y: Row  # zero where there is no reading
    weight: Row  # 1 where the reading counts, and 0 where it is missing or held out
    start: int = 0  # `y` begins at this sample of `u`; what comes before fills the dead time
    rested: bool = False  # the rig had settled before the first sample
    seen: Row | None = None  # the readings that an observer may follow, if not those that count
    moving: bool = False  # the rig was already answering the first command
    lead: int = 0  # unread samples that stand for the rig's rest; it was switched on within them

    def __len__(self) -> int:
        return len(self.y)

    def piece(self, first: int, last: int) -> "Stretch":
        y, weight = self.y[first:last], self.weight[first:last]
        rested, moving = self.rested and not first, self.moving and not first
        return Stretch(self.u, y, weight, self.start + first, rested, None, moving, self.lead)

    def delayed(self, index: int, samples: int, before: float | None = None) -> Row:
        """An input `samples` ago. Before the log it was `before`: by default, its first value."""
        first = self.start - samples
        unknown = min(len(self), max(0, -first))
        lead = np.full(unknown, self.u[index, 0] if before is None else before)
        return np.concatenate([lead, self.u[index, first + unknown :][: len(self) - unknown]])


Records = list[Stretch]


def size(records: Records) -> int:
    return sum(map(len, records))


def spread(records: Records) -> float:
    return float(np.concatenate([one.y[one.weight > 0] for one in records]).std())


def undriven(records: Records) -> Records:
    """The same readings, under a command that never moves."""
    return [replace(one, u=np.vstack([0 * one.u[:1] + one.u[0, 0], one.u[1:]])) for one in records]


def travel(records: Records) -> float:
    """How far the command moves where the readings count, in lengths of its range."""
    reach = np.ptp(np.concatenate([record.u[0] for record in records]))
    return float(
        sum(np.abs(np.diff(one.delayed(0, 0))) @ one.weight[1:] for one in records) / reach
    )


def is_gradual(records: Records) -> bool:
    """Whether the command never leaps by a quarter of its range."""
    return all(np.abs(np.diff(one.u[0])).max() <= 0.5 for one in records)


def levels(records: Records, least: float = 0.005) -> int:
    """In how many twentieths of its range the command spends at least this part of the time."""
    commands = np.concatenate([record.u[0] for record in records])
    return int(np.sum(np.histogram(commands, 20)[0] >= max(3, least * len(commands))))


def moves(records: Records) -> float:
    """How far the output goes, noise aside, in lengths of its range."""
    y = np.concatenate([record.y[record.weight > 0] for record in records])
    means = [part.mean() for part in np.array_split(y, min(100, len(y)))]
    return float(np.abs(np.diff(means)).sum() / np.ptp(means))


def is_one_move(records: Records) -> bool:
    """Whether the output goes one way and stays, however a controller worked to get it there."""
    return moves(records) < 1.6


def squared_error(records: Records, outputs: list[Row]) -> float:
    return float(sum(r.weight @ (out - r.y) ** 2 for r, out in zip(records, outputs, strict=True)))


def split(records: Records, fold: int) -> tuple[Records, Records]:
    """The records to fit on and to score on. Both run over all samples, with other weights."""
    total, offset = size(records), 0
    fitted, held = [], []
    for record in records:
        block = (offset + np.arange(len(record))) * FOLDS // total
        # A free run starts from its first readings, so those are never held out.
        out = (block == fold) & (np.arange(len(record)) >= min(START, len(record) // 20 + 2))
        fitted.append(replace(record, weight=record.weight * ~out, seen=record.weight))
        held.append(replace(record, weight=record.weight * out))
        offset += len(record)
    return fitted, held


def windows(records: Records, length: int) -> Records:
    """The records cut into pieces of at most `length` samples."""
    pieces: Records = []
    for record in records:
        edges = np.linspace(0, len(record), -(-len(record) // length) + 1).astype(int).tolist()
        pieces += map(record.piece, edges[:-1], edges[1:])
    return [piece for piece in pieces if piece.weight.sum() >= min(5, len(piece))]


def excerpt(records: Records, samples: int) -> Records:
    """All of the records, or the stretches of them in which the output moves the most."""
    if size(records) <= samples:
        return records
    pieces = windows(records, samples // 4)
    order = np.argsort([-np.std(piece.y[piece.weight > 0]) for piece in pieces])
    fitting = np.cumsum([len(pieces[index]) for index in order]) <= samples
    return [pieces[index] for index in sorted(order[fitting])]
