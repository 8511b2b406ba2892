"""Makes AVR assembly smaller, by turning each run of instructions that repeats into a subroutine.

An 8-bit core spells out every 32-bit load and sum, and avr-gcc shares none of them. A call leaves
the registers and the flags alone, so the program does just what it did. Each use takes up to eight
cycles longer, or three where the run ends in a call, and two more bytes of stack. Where Z is free,
it first takes the address of a variable, which makes the loads and stores of all variables alike.

Where that is not enough, routines may nest: they share runs with each other, and call from their
middle. Each level costs the same again. They are then laid out so that few calls are long ones.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, chain, count, pairwise
from typing import NamedTuple

LONGEST = 24  # instructions in a run
REACH = 4000  # bytes, within which the linker makes a call half as long
# The least that a routine must save, and how far apart its callers may be. The best go first.
_ROUNDS = [
    *((worth, 1 << 20) for worth in (128, 64, 32, 16)),
    (16, 7000),
    (8, 7000),
    (2, 1 << 20),
    (2, 5000),
]
_NESTED_ROUNDS = [(worth, 1 << 20) for worth in (256, 128, 64, 48, 32, 24, 16, 12, 8, 6, 4, 2, 2)]
_Run = tuple[str, ...]
# Bytes once linked, where that is not 2. About one call in seven stays long.
_LINKED = {"lds": 4, "sts": 4, "call": 2.3, "jmp": 2.3}
_SHARED = "tt_shared_"
_CALLS = ("call", "rcall")
_SKIPS = ("sbrc", "sbrs", "sbic", "sbis", "cpse")
# What touches only registers and memory: not the stack, the program counter or a port.
_PLAIN = re.compile(
    r"ad[dc]|adiw|s(ub|bc)i?|sbiw|(and|or)i?|eor|com|neg|inc|dec|tst|clr|cp[ci]?|movw?|ld[dis]?"
    r"|st[ds]?|ls[lr]|ro[lr]|asr|swap|bst|bld|set|clt|f?muls?u?|sbr[cs]|cpse"
)
# A port's address, whose writes may be timed, or a name whose meaning depends on where it stands.
_PLACED = re.compile(r"^sts \d|^lds \w+,\d|\.L|\(\d+[fb]\)")
# What may read Z, or leads where it cannot be followed, and what only writes it.
_Z = re.compile(r"\b(r30|r31|Z|e?lpm|e?ijmp|e?icall|reti)\b|^\.(if|rept|section|word)|^\d+:")
_SETS_Z = re.compile(r"(ld[dis]?|movw?|clr|pop) (r3[01])(,.*)?")


@dataclass
class _Line:
    text: str
    function: str = ""
    size: int = 0  # bytes; 0 for a line that must stay where it is
    guarded: bool = False  # the instruction before it may skip it
    spanned: bool = False  # a branch over so many bytes may

    @property
    def name(self) -> str:
        return self.text.split(None, 1)[0]

    @property
    def callee(self) -> str:
        return self.text.split()[1] if self.name in _CALLS else ""

    @property
    def target(self) -> str:
        """Of a call or a jump that the linker makes short if it can."""
        found = re.fullmatch(r"(?:call|jmp) ([a-z_].*)", self.text)
        return found[1] if found and self.function else ""


def shrink(
    assembly: str, root: str, least: int, nested: bool = False, entries: Sequence[str] = ("main",)
) -> bytes:
    """In `root` and all that it calls, where time counts, a run must have `least` bytes or more."""
    lines = _parse(assembly)
    used = _reached(lines, *entries)  # the linker may drop the rest, or it is an interrupt's
    lines = [line if line.function in used else _Line(line.text) for line in lines]
    timed, labels = _reached(lines, root), (f"{_SHARED}{number}" for number in count())
    lines = _gathered(_through_z(lines, timed if least else set()), timed)
    # These take nothing from the stack, so it does not matter how deep they are called.
    leaves = {name for name in used if nested and name.startswith("tt_avr_")}
    for worth, span in _NESTED_ROUNDS if nested else _ROUNDS:
        places = [
            *accumulate((line.size or 2 * line.text[0].islower() for line in lines), initial=0)
        ]
        ends = _ends(lines)
        runs = _runs(lines, timed, least, leaves, [place // span for place in places])
        taken: set[int] = set()
        added: dict[int, list[_Line]] = defaultdict(list)
        for (run, _), starts in sorted(runs.items(), key=lambda each: -_most(lines, *each)):
            starts = _apart(starts, len(run), taken)
            if len(starts) < 2 or (most := _most(lines, (run, 0), starts)) < worth:
                continue
            middle = places[starts[len(starts) // 2]]
            home = min(ends, key=lambda end: abs(places[end] - middle))
            near = sum(abs(places[start] - places[home]) < REACH for start in starts)
            if most - 2 * (len(starts) - near) >= worth:
                label = next(labels)
                body = lines[starts[0] : starts[0] + len(run)]
                added[home] += _routine(label, body, nested)
                if nested and all(line.callee in leaves for line in body if line.callee):
                    leaves.add(label)
                for start in starts:
                    taken.update(range(start, start + len(run)))
                    call = replace(lines[start], text=f"call {label}", size=4)
                    lines[start : start + len(run)] = [call, *[_Line("")] * (len(run) - 1)]
        lines = [new for at, line in enumerate(lines) for new in (line, *added[at]) if new.text]
    if nested:
        lines = _relayed(_rehomed(_rehomed(_direct(_jumping(lines)))), labels)
    return "".join(f"{line.text}\n" for line in lines).encode()


def _parse(assembly: str) -> list[_Line]:
    """A timed sequence stays whole, as it holds only ports and instructions that are not plain."""
    lines: list[_Line] = []
    function, spanned, skipping = "", 0, False
    registers: dict[str, int] = {}  # those that tt_cpu_avr.h has named, as of this line
    for text in map(str.strip, assembly.splitlines()):
        if not text or text.startswith((";", "/*")):
            continue
        if found := re.match(r"\.type\s+([\w.]+), @function", text):
            function = found[1]
        if found := re.fullmatch(r"\.set (\.L\w+), (\d+)", text):
            registers[found[1]] = int(found[2])
        line = _Line(text, function, guarded=skipping, spanned=spanned > 0)
        lines.append(line)
        if not re.match(r"([a-z]+|\.size)(\s|$)", text):
            continue
        line.text = text = _numbered(" ".join(text.split()).replace(", ", ","), registers)
        size = 4 if line.name in ("lds", "sts", "call", "jmp") else 2
        named = line.name in _CALLS and re.fullmatch(r"\w+ (?!__prologue)[a-zA-Z_][\w.]*", text)
        if (named or _PLAIN.fullmatch(line.name)) and not (line.spanned or _PLACED.search(text)):
            line.size = size
        skipping, spanned = line.name in _SKIPS, spanned - size
        if found := re.search(r" \.\+(\d+)$", text):  # a branch over so many bytes
            spanned = max(spanned, int(found[1]))
    return lines


def _numbered(text: str, registers: dict[str, int]) -> str:
    """With the number of each named register, so that it means the same wherever it stands."""

    def number(found: re.Match[str]) -> str:
        return f"r{registers[found[1]] + int(found[2] or 0)}" if found[1] in registers else found[0]

    return re.sub(r"(\.L\w+)(?:\+(\d))?", number, text)


def _through_z(lines: list[_Line], hurried: set[str]) -> list[_Line]:
    """Each variable of several bytes is reached through Z, if that holds nothing at the time."""
    labels = {line.text[:-1]: at for at, line in enumerate(lines) if line.text.endswith(":")}
    using = {line.function for line in lines if re.search(r"\b(r30|r31|Z)\b", line.text)}
    routines = {line.function for line in lines if line.function.startswith("tt_avr_")}
    sparing = {name for name in routines if using.isdisjoint(_reached(lines, name.split(".")[0]))}
    changed, at = list[_Line](), 0
    while at < len(lines):
        first, moves = lines[at], _moves(lines[at : at + 4])
        at += len(moves) or 1
        if len(moves) < 2 + (first.function in hurried) or _needs_z(lines, labels, sparing, at):
            changed += lines[at - (len(moves) or 1) : at]
            continue
        symbol, low = moves[0].symbol, min(move.offset for move in moves)
        texts = [f"ldi r30,lo8({symbol}+{low})", f"ldi r31,hi8({symbol}+{low})"]
        for _, offset, register in moves:
            place, loads = f"Z+{offset - low}", first.name == "lds"
            text = f"ldd {register},{place}" if loads else f"std {place},{register}"
            texts.append(text if offset > low else text[:2] + text[3:].replace("+0", ""))
        changed += [replace(first, text=text, size=2) for text in texts]
    return changed


class _Move(NamedTuple):
    symbol: str
    offset: int
    register: str


def _moves(lines: list[_Line]) -> list[_Move]:
    """The first of these, as far as they load, or store, the bytes of one variable."""
    moves: list[_Move] = []
    for line in lines:
        if not line.size or line.guarded or line.name != lines[0].name or _Z.search(line.text):
            break
        if line.name not in ("lds", "sts"):
            break
        register, address = line.text[4:].split(",")[:: 1 if line.name == "lds" else -1]
        if not (found := re.fullmatch(r"([a-zA-Z_][\w.]*)((?:\+\d+)*)", address)):
            break
        move = _Move(found[1], sum(map(int, found[2].split("+")[1:])), register)
        if moves and (move.symbol != moves[0].symbol or abs(move.offset - moves[-1].offset) != 1):
            break
        moves.append(move)
    return moves


def _needs_z(lines: list[_Line], labels: dict[str, int], sparing: set[str], start: int) -> bool:
    """Whether what Z holds before this line may be read. Any doubt counts as a yes. `sparing` are
    the routines in assembly that leave it alone."""
    paths, seen = [(start, frozenset(("r30", "r31")))], set[object]()
    while paths:
        at, unwritten = path = paths.pop()
        if not unwritten or path in seen:
            continue
        seen.add(path)
        line = lines[at]
        certain, target = not (line.guarded or line.spanned), line.text.partition(" ")[2]
        if found := _SETS_Z.fullmatch(line.text):
            if _Z.search(found[3] or ""):
                return True
            if certain:
                unwritten -= {found[2], "r31"} if found[1] == "movw" else {found[2]}
        elif _Z.search(line.text):
            return True
        elif line.callee.startswith(("__", "tt_avr_")):  # these have conventions of their own
            if line.callee not in sparing:
                return True
        elif line.name == "ret" or line.callee[:1].isalpha() or "__epilogue" in line.text:
            if certain:  # C neither passes anything in Z nor expects it back
                continue
        elif re.fullmatch(r"r?jmp|br..", line.name) and not target.startswith(".+"):
            if not (target.startswith(".L") and target in labels):
                return True
            paths.append((labels[target], unwritten))
            if certain and "jmp" in line.name:
                continue
        elif line.name in ("rjmp", "rcall"):
            return True
        paths.append((at + 1, unwritten))
    return False


def _reached(lines: list[_Line], *roots: str) -> set[str]:
    """The compiler adds a suffix to the name of a function that it has specialised."""
    callees = defaultdict(set)
    for line in lines:
        if found := re.search(r"\br?(?:call|jmp) ([a-zA-Z_][\w.]*)", line.text):
            callees[line.function].add(found[1])
    reached: set[str] = set()
    fresh = {line.function for line in lines if line.function.split(".")[0] in roots}
    while fresh:
        reached |= fresh
        fresh = {callee for name in fresh for callee in callees[name]} - reached
    return reached


def _gathered(lines: list[_Line], timed: set[str]) -> list[_Line]:
    """Puts the timed functions together, with those that make or take most calls in the middle."""
    blocks: list[list[_Line]] = [[]]
    for line in lines:
        if re.match(r"\.section\s+\.text\.", line.text):
            blocks.append([])
        blocks[-1].append(line)
    called = Counter(line.text.split()[1] for line in lines if line.size and line.name in _CALLS)

    def name(block: list[_Line]) -> str:
        return next((line.function for line in block if line.text.startswith(".size")), "")

    def density(block: list[_Line]) -> float:
        made = sum(line.name in _CALLS for line in block)
        return (made + called[name(block)]) / len(block)

    ranked = sorted((block for block in blocks[1:] if name(block) in timed), key=density)
    others = [block for block in blocks if name(block) not in timed]
    return [*chain(*others, *ranked[::2], *reversed(ranked[1::2]))]


def _runs(
    lines: list[_Line], timed: set[str], least: int, leaves: set[str], zones: list[int]
) -> dict[tuple[_Run, int], list[int]]:
    """Where each run starts, by zone. A call ends a run, so that its callee sees the same stack,
    unless it is to one of the `leaves`."""
    calls = {at for at, line in enumerate(lines) if line.size and line.name in _CALLS}
    last = {at for at in calls if lines[at].callee not in leaves}
    usable = {at for at, one in enumerate(lines) if one.size and not (one.guarded and at in last)}
    growing: dict[tuple[_Run, int], list[int]] = defaultdict(list)
    for at in sorted(usable):
        if not lines[at].guarded:
            growing[(), zones[at]].append(at)
    runs = {}
    for step in range(LONGEST):  # only a run that repeats is worth another line
        longer = defaultdict(list)
        for (run, zone), starts in growing.items():
            for start in starts:
                if start + step in usable:
                    longer[(*run, lines[start + step].text), zone].append(start)
        growing = {}
        for key, starts in longer.items():
            if len(starts) < 2:
                continue
            end = starts[0] + step
            if end not in last:
                growing[key] = starts
            size = sum(line.size for line in lines[starts[0] : end + 1])
            if size * (2 if end in calls else 1) < least:
                starts = [start for start in starts if lines[start].function not in timed]
            if size > 2 and len(starts) > 1 and lines[end].name not in _SKIPS:
                runs[key] = starts
    return dict(sorted(runs.items(), key=lambda each: each[1][0]))


def _apart(starts: list[int], length: int, taken: set[int]) -> list[int]:
    """Those that overlap neither each other nor what is taken."""
    kept: list[int] = []
    for start in starts:
        if (not kept or start >= kept[-1] + length) and taken.isdisjoint(
            range(start, start + length)
        ):
            kept.append(start)
    return kept


def _most(lines: list[_Line], key: tuple[_Run, int], starts: list[int]) -> int:
    """The bytes that a routine would save, if every call to it were a short one."""
    run = lines[starts[0] : starts[0] + len(key[0])]
    jumps = bool(run[-1].callee) and not run[-1].guarded
    size = sum(line.size - 2 * bool(line.callee) for line in run[:-1]) + run[-1].size
    saved = len(starts) * (size - 2 - bool(run[-1].callee)) - size - (0 if jumps else 2)
    for start in starts:
        if lines[start].function.startswith(_SHARED) and lines[start + len(run)].text == "ret":
            saved += 2 * (not jumps) + 2 * (not lines[start - 1].size)  # its `ret`, and all of it
    return saved


def _routine(label: str, body: list[_Line], movable: bool) -> list[_Line]:
    own = [replace(line, function=label, size=line.size * movable) for line in body]
    routine = [_Line(f"{label}:", label), *own, _Line("ret", label)]
    return routine if movable else _jumping(routine)


def _jumping(lines: list[_Line]) -> list[_Line]:
    """A routine that ends in a call jumps there."""
    kept: list[_Line] = []
    for line in lines:
        ends = line.text == "ret" and line.function.startswith(_SHARED)
        if ends and kept[-1].callee and not kept[-1].guarded:
            kept[-1] = _Line(f"jmp {kept[-1].callee}", line.function)
        else:
            kept.append(line)
    return kept


def _direct(lines: list[_Line]) -> list[_Line]:
    """Drops each routine that only jumps, and has its callers go straight there."""
    onward = {
        line.function: line.target
        for before, line in pairwise(lines)
        if line.name == "jmp" and line.function.startswith(_SHARED) and before.text.endswith(":")
    }
    for line in lines:
        while line.target in onward:
            line.text = f"{line.name} {onward[line.target]}"
    return [line for line in lines if line.function not in onward]


def _ends(lines: list[_Line]) -> list[int]:
    """Of the functions that are used. A routine can go after any of them."""
    return [at for at, line in enumerate(lines) if line.text.startswith(f".size {line.function},")]


class _Layout:
    """About where each line will be once linked."""

    def __init__(self, lines: list[_Line]) -> None:
        self.places, self.ends = [0.0], _ends(lines)
        self.labels: dict[str, int] = {}
        self.users: dict[str, list[int]] = defaultdict(list)
        for at, line in enumerate(lines):
            if line.text.endswith(":"):
                self.labels[line.text[:-1]] = at
            elif line.target:
                self.users[line.target].append(at)
            code = line.text[0].islower() and not line.text.endswith(":")
            self.places.append(self.places[-1] + code * _LINKED.get(line.name, 2))

    def gap(self, one: int, other: int) -> float:
        return abs(self.places[one] - self.places[other])

    def home(self, users: list[int]) -> int:
        """The end that is within reach of most of these lines, and by the widest margin."""

        def merit(end: int) -> tuple[int, float]:
            gaps = [gap for at in users if (gap := self.gap(at, end)) < REACH]
            return len(gaps), -max(gaps, default=0)

        return max(self.ends, key=merit)


def _rehomed(lines: list[_Line]) -> list[_Line]:
    """Moves each routine to where most calls to it, and from it, are short."""
    layout = _Layout(lines)
    routines: dict[str, list[_Line]] = defaultdict(list)
    added: dict[int, list[_Line]] = defaultdict(list)
    for line in lines:
        if line.function.startswith(_SHARED):
            routines[line.function].append(line)
    for label, routine in routines.items():
        onward = [layout.labels[line.target] for line in routine if line.target in layout.labels]
        added[layout.home(layout.users[label] + onward)] += routine
    staying = ((at, line) for at, line in enumerate(lines) if line.function not in routines)
    return [new for at, line in staying for new in (line, *added[at])]


def _relayed(lines: list[_Line], labels: Iterator[str]) -> list[_Line]:
    """Three or more long calls to one place become short ones, to a jump that is near them."""
    layout = _Layout(lines)
    added: dict[int, list[_Line]] = defaultdict(list)
    for name, users in layout.users.items():
        entry = layout.labels.get(name, -1)  # the linker puts the C library last
        far = [at for at in users if layout.gap(at, entry) >= REACH]
        while True:
            home = layout.home(far)
            near = [at for at in far if layout.gap(at, home) < REACH]
            if len(near) < 3:
                break
            label = next(labels)
            added[home] += [_Line(f"{label}:"), _Line(f"jmp {name}")]
            for at in near:
                lines[at].text = f"{lines[at].name} {label}"
                far.remove(at)
    return [new for at, line in enumerate(lines) for new in (line, *added[at])]
