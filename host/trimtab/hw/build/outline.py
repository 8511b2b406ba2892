"""Makes AVR assembly smaller, by turning each run of instructions that repeats into a subroutine.

An 8-bit core spells out every 32-bit load and sum, and avr-gcc shares none of them. A call leaves
the registers and the flags alone, so the program does just what it did. Each use takes up to eight
cycles longer, or three where the run ends in a call, and two more bytes of stack.
"""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from itertools import accumulate, chain, count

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
_Run = tuple[str, ...]
_CALLS = ("call", "rcall")
_SKIPS = ("sbrc", "sbrs", "sbic", "sbis", "cpse")
# What touches only registers and memory: not the stack, the program counter or a port.
_PLAIN = re.compile(
    r"ad[dc]|adiw|s(ub|bc)i?|sbiw|(and|or)i?|eor|com|neg|inc|dec|tst|clr|cp[ci]?|movw?|ld[dis]?"
    r"|st[ds]?|ls[lr]|ro[lr]|asr|swap|bst|bld|set|clt|muls?u?|sbr[cs]|cpse"
)
# A port's address, whose writes may be timed, or a name whose meaning depends on where it stands.
_PLACED = re.compile(r"^sts \d|^lds \w+,\d|\.L|\(\d+[fb]\)")


@dataclass
class _Line:
    text: str
    function: str = ""
    size: int = 0  # bytes; 0 for a line that must stay where it is
    guarded: bool = False  # the instruction before it may skip it

    @property
    def name(self) -> str:
        return self.text.split()[0]


def shrink(assembly: str, root: str, least: int) -> bytes:
    """In `root` and all that it calls, where time counts, a run must have `least` bytes or more."""
    lines = _parse(assembly)
    used = _reached(lines, "main")  # the linker may drop the rest, or it is an interrupt's
    lines = [line if line.function in used else _Line(line.text) for line in lines]
    timed, labels = _reached(lines, root), (f"tt_shared_{number}" for number in count())
    lines = _gathered(lines, timed)
    for worth, span in _ROUNDS:
        places = [
            *accumulate((line.size or 2 * line.text[0].islower() for line in lines), initial=0)
        ]
        ends = [
            at for at, line in enumerate(lines) if line.text.startswith(f".size {line.function},")
        ]
        runs = _runs(lines, timed, least, [place // span for place in places])
        taken: set[int] = set()
        added: dict[int, list[_Line]] = defaultdict(list)
        for (run, _), starts in sorted(runs.items(), key=lambda each: -_most(lines, *each)):
            starts = _apart(starts, len(run), taken)
            if len(starts) < 2:
                continue
            middle = places[starts[len(starts) // 2]]
            home = min(ends, key=lambda end: abs(places[end] - middle))
            near = sum(abs(places[start] - places[home]) < REACH for start in starts)
            if _most(lines, (run, 0), starts) - 2 * (len(starts) - near) >= worth:
                label = next(labels)
                added[home] += _routine(label, run)
                for start in starts:
                    taken.update(range(start, start + len(run)))
                    call = replace(lines[start], text=f"call {label}", size=4)
                    lines[start : start + len(run)] = [call, *[_Line("")] * (len(run) - 1)]
        lines = [new for at, line in enumerate(lines) for new in (line, *added[at]) if new.text]
    return "".join(f"{line.text}\n" for line in lines).encode()


def _parse(assembly: str) -> list[_Line]:
    """A timed sequence stays whole, as it holds only ports and instructions that are not plain."""
    lines: list[_Line] = []
    function, spanned, skipping = "", 0, False
    for text in map(str.strip, assembly.splitlines()):
        if not text or text.startswith((";", "/*")):
            continue
        if found := re.match(r"\.type\s+([\w.]+), @function", text):
            function = found[1]
        line = _Line(text, function, guarded=skipping)
        lines.append(line)
        if not re.match(r"([a-z]+|\.size)(\s|$)", text):
            continue
        line.text = text = " ".join(text.split()).replace(", ", ",")
        size = 4 if line.name in ("lds", "sts", "call", "jmp") else 2
        named = line.name in _CALLS and re.fullmatch(r"\w+ (?!__prologue)[a-zA-Z_][\w.]*", text)
        if (named or _PLAIN.fullmatch(line.name)) and not (spanned > 0 or _PLACED.search(text)):
            line.size = size
        skipping, spanned = line.name in _SKIPS, spanned - size
        if found := re.search(r" \.\+(\d+)$", text):  # a branch over so many bytes
            spanned = max(spanned, int(found[1]))
    return lines


def _reached(lines: list[_Line], root: str) -> set[str]:
    """The compiler adds a suffix to the name of a function that it has specialised."""
    callees = defaultdict(set)
    for line in lines:
        if found := re.search(r"\br?(?:call|jmp) ([a-zA-Z_][\w.]*)", line.text):
            callees[line.function].add(found[1])
    reached: set[str] = set()
    fresh = {line.function for line in lines if line.function.split(".")[0] == root}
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
    lines: list[_Line], timed: set[str], least: int, zones: list[int]
) -> dict[tuple[_Run, int], list[int]]:
    """Where each run starts, by zone. A call ends a run, so that its callee sees the same stack."""
    runs = defaultdict(list)
    for start, first in enumerate(lines):
        run: _Run = ()
        size = 0
        for line in () if first.guarded else lines[start : start + LONGEST]:
            if not line.size or (line.guarded and line.name in _CALLS):
                break
            run, size, calls = (*run, line.text), size + line.size, line.name in _CALLS
            quick = first.function not in timed or size * (2 if calls else 1) >= least
            if size > 2 and quick and line.name not in _SKIPS:
                runs[run, zones[start]].append(start)
            if calls:
                break
    return {run: starts for run, starts in runs.items() if len(starts) > 1}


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
    size, calls = sum(line.size for line in run), run[-1].name in _CALLS
    return len(starts) * (size - 2 - calls) - size - (0 if calls else 2)


def _routine(label: str, run: _Run) -> list[_Line]:
    name, _, callee = run[-1].partition(" ")
    body = [*run[:-1], f"jmp {callee}"] if name in _CALLS else [*run, "ret"]
    return [_Line(text) for text in (f"{label}:", *body)]
