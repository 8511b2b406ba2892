"""The tables that only a simulation reads."""

from trimtab.loop.section import Section


class PlantSettings(Section):
    model: str


class ScenarioSettings(Section):
    """What the loop is asked to do."""
