"""`trimtab new`."""

from pathlib import Path
from typing import Annotated

import typer

from trimtab.cli.common import ForceOption, JsonOption, emit


def command(
    plant: Annotated[
        str | None,
        typer.Argument(
            metavar="[PLANT]",
            help="hotend, printer, boiler, oven, gearmotor, arm, emps, lugre, wing, duffing, "
            "levitator, heater, tank, fan, cooler, np_cubic or np_2nd; "
            "for a policy, pendulum, building, ship, robot or gym:ID; "
            "for several axes, two_link, two_zones, four_tanks or servo; "
            "or my_plant.py:function for your own. With --board: hotend, oven or turret.",
        ),
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="The loop file. Default: PLANT.toml.")
    ] = None,
    policy: Annotated[
        bool, typer.Option("--policy", help="For your own plant: the net alone, with no PID.")
    ] = False,
    board: Annotated[
        str | None,
        typer.Option(help="uno or stm32f4: a file for fresh wiring, with pins and no gains."),
    ] = None,
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Write a commented loop file to start from."""
    from trimtab import files
    from trimtab.errors import Error
    from trimtab.loop import starters
    from trimtab.plants.examples import EXAMPLES, starter
    from trimtab.plants.group_examples import GROUP_EXAMPLES, group_starter

    plant = plant or ("hotend" if board else "arm")
    if not board and plant in starters.ABOUT and plant not in EXAMPLES:
        raise Error(f"{plant} is for fresh wiring. Add --board {' or '.join(starters.PINS)}.")
    output = output or Path(f"{plant.rpartition(':')[2].replace('/', '-')}.toml")
    if plant in GROUP_EXAMPLES and not board:
        texts, next_step = group_starter(plant, output), f"Next: trimtab run {output}"
    else:
        text, next_step = (
            starters.text(plant, board, output) if board else starter(plant, output, policy)
        )
        texts = {output: text}
    for path in texts:
        files.refuse_existing(path, force)
    for path, text in texts.items():
        files.write(path, text)
    wrote = ", ".join(map(str, texts))
    emit(as_json, {"loop": output, "plant": plant}, f"Wrote {wrote}. {next_step}")
