"""The table that ties a loop to a board."""

from trimtab.loop.section import Section


class BoardSettings(Section):
    """Pins and calibration."""
