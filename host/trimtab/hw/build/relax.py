"""Makes a whole program's AVR assembly one block, which a plain linker can take as a library.

Most calls can be half as long, but only a linker that is told to relax them makes them so, and the
Arduino tools do not tell it. Within one section every distance is known, so it is done here.
"""

import re
from collections.abc import Collection
from itertools import accumulate

REACH = 4090  # bytes
_STATEMENT = re.compile(r"(?:([\w.]+):)?\s*([a-z]*)\s*(.*)")
_LONG = ("lds", "sts", "call", "jmp")


def block(assembly: str, public: Collection[str], apart: Collection[str] = ()) -> str:
    """Only the `public` functions can be seen from outside. Those `apart` keep their own sections,
    so that the linker can drop them."""
    kept, code, in_code = list[str](), list[str](), False
    for line in map(str.strip, assembly.splitlines()):
        if re.match(r"\.(section|text|data)\b", line):
            text = re.match(r"(?:\.section\s+)?\.text\.?(\w*)", line)
            in_code = text is not None and text[1] not in apart
            if in_code:
                continue
        shown = re.match(r"\.(?:global|weak|hidden)\s+(.*)", line)
        if shown and shown[1] not in public and not shown[1].startswith("__"):
            continue
        if line and not line.startswith((";", "/*", ".file", ".ident")):
            (code if in_code and not line.startswith("__") else kept).append(line)
    while _shorten(code):
        pass
    return "\n".join([*kept, '.section .text.whole,"ax",@progbits', *code, ""])


def _shorten(code: list[str]) -> bool:
    """Whether any call or jump was within reach. Each one brings others nearer."""
    parts = [found.groups() for found in map(_STATEMENT.fullmatch, code) if found]
    sizes, times = [], 1  # both sides of an .if count, so no distance comes out too short
    for _, name, given in parts:
        if given.startswith((".rept", ".endr")):
            times = int(given[5:] or 1)
        word = bool(name) or given.startswith(".word")  # a later GCC keeps jump tables here
        sizes.append(times * (4 if name in _LONG else 2 * word))
    places = [*accumulate(sizes, initial=0)]
    labels = {label: at for (label, _, _), at in zip(parts, places, strict=False) if label}
    fixed_to, changed = 0, False
    for index, (label, name, given) in enumerate(parts):
        at = places[index]
        near = given in labels and abs(labels[given] - at) < REACH
        if name in ("call", "jmp") and near and not label and at >= fixed_to:
            code[index], changed = f"r{name} {given}", True
        elif over := re.fullmatch(r"\.\+(\d+)", given):  # a branch over so many bytes
            fixed_to = max(fixed_to, places[index + 1] + int(over[1]))
    return changed
