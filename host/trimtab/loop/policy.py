"""The table that says what a policy should achieve."""

from trimtab.loop.section import Section


class PolicySettings(Section):
    """The cost, and how to train."""
