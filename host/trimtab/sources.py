"""Where the C sources are: inside the package in a wheel, at the top of a checkout otherwise."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
_ROOT = _PACKAGE / "_sources" if (_PACKAGE / "_sources").is_dir() else _PACKAGE.parents[1]

CSRC = _ROOT / "csrc"
FIRMWARE = _ROOT / "firmware"
PYBIND = _ROOT / "pybind"
