"""Joins the core's many files into the few of an export."""

import re
from collections.abc import Iterable, Mapping

_INCLUDE = re.compile(r'^#include "(.+)"\n', re.MULTILINE)
_MARK = re.compile(r"^/\* cffi: \w+ \*/\n", re.MULTILINE)


def join(roots: Iterable[str], texts: Mapping[str, str]) -> dict[str, str]:
    """Each root with the files that it includes written into it, but for an earlier header's.

    A file goes where it is first included, so one that is included under an #if must be so nowhere
    else. An #include of an earlier root stays.
    """
    joined: dict[str, str] = {}
    seen: set[str] = set()

    def included(found: re.Match[str]) -> str:
        name = found[1]
        if name in joined:
            return found[0]
        return "" if name in seen else whole(name)

    def whole(name: str) -> str:
        seen.add(name)
        return _INCLUDE.sub(included, _MARK.sub("", texts[name]))

    for root in roots:
        before = set(seen)
        joined[root] = re.sub(r"\n{3,}", "\n\n", whole(root))
        if root.endswith(".c"):
            seen &= before
    return joined
