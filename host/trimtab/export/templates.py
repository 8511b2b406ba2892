"""Fills in the files under firmware/ that an export is made from."""

import re
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from trimtab.export import naming
from trimtab.loop import Loop, gainless
from trimtab.loop.control import Signal


def values(loop: Loop, name: str) -> dict[str, Any]:
    """What every template may use."""
    return {
        "name": name,
        "version": version("trimtab"),
        "period": loop.period,
        "micros": round(loop.period * 1e6),
        "sensor": loop.sensor,
        "profile": loop.profile,
        "no_gains": gainless.lacks_gains(loop),
        "measured": loop.measured,
        "commands": loop.commands,
        "axes": [],  # of a group
    }


def render(folder: Path, values: dict[str, Any], only: str = "*") -> dict[str, str]:
    """Every file under `folder`, named for the loop and with the templates filled in."""
    texts = {
        naming.prefixed(path.relative_to(folder).as_posix(), values["name"]): naming.prefixed(
            path.read_text(encoding="utf-8"), values["name"]
        )
        for path in sorted(filter(Path.is_file, folder.rglob(only)))
    }
    jinja = _JINJA.overlay(loader=jinja2.DictLoader(texts))
    return {
        name.removesuffix(".jinja"): (
            jinja.get_template(name).render(values) if name.endswith(".jinja") else text
        )
        for name, text in texts.items()
    }


def comment(text: str) -> str:
    """Without anything that could end a C comment or a line."""
    return re.sub(r"[^\w °·%/().+-]", "_", text)


def _span(signal: Signal) -> str:
    return f"{signal.range[0]:g} to {signal.range[1]:g} {comment(signal.unit)}".rstrip()


def _single(value: float) -> str:
    """As a C float."""
    most = float(np.finfo(np.float32).max)
    return f"{np.float32(min(max(value, -most), most))!s}F"


def _arguments(parameters: str) -> str:
    return ", ".join(re.findall(r"(\w+)(?:,|$)", parameters))


def _python(values: Iterable[object]) -> str:
    return repr(tuple(values))


_JINJA = jinja2.Environment(
    trim_blocks=True, keep_trailing_newline=True, undefined=jinja2.StrictUndefined
)
_JINJA.filters |= {"comment": comment, "span": _span, "single": _single, "arguments": _arguments}
_JINJA.filters |= {"python": _python, "prefixed": naming.prefixed}
