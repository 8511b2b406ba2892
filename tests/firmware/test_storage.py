"""The store, through each board's own EEPROM or flash registers."""

import numpy as np
import pytest

from firmware_support import ASSIST, device_on, usable
from support import need_tools
from trimtab.hw import boards, emulators
from trimtab.hw.build import image, wiring
from trimtab.hw.device import open_device
from trimtab.hw.emulators import machine
from trimtab.loop import from_dict

SMALL = from_dict(ASSIST | {"net": {"hidden": 2}})
every_board = pytest.mark.parametrize("name", boards.names())


def random_weights(device, seed):
    values = np.random.default_rng(seed).integers(-(2**29), 2**29, device.identity.weight_count)
    return device.pull().model_copy(update={"values": values.tolist()})


def boot(built, storage=None, each_step=lambda chip: None):
    chip = machine.start(built.board, built.program, storage)
    return chip, device_on(chip, lambda: each_step(chip))


@every_board
@pytest.mark.slow
def test_a_power_cut_at_any_write_leaves_the_old_or_the_new_state(name):
    built, seen = image.build(SMALL, usable(name)), []

    def note(chip):
        if seen[-1:] != [chip.storage]:
            seen.append(chip.storage)

    chip, device = boot(built, each_step=note)
    if name == "microbit":  # it writes a whole record between two looks, so look at each word
        chip.writers[0x4001E504] = lambda mode: (
            note(chip),
            chip.registers.update({0x4001E504: mode}),
        )
    old, new = random_weights(device, 1), random_weights(device, 2)
    device.push(old)
    del seen[:-1]
    device.push(new)
    outcomes = [boot(built, storage)[1].pull() for storage in seen]
    first_new = outcomes.index(new)
    assert first_new > len(new.values)
    assert outcomes == [old] * first_new + [new] * (len(seen) - first_new)


@every_board
def test_saves_go_round_both_banks(name):
    hidden = 8 if name == "uno" else 64
    built = image.build(SMALL.replace(net={"hidden": hidden}), usable(name))
    chip, device = boot(built)
    record = 4 * device.identity.weight_count
    for seed in range(2 * built.board.bank // record + 2):
        device.push(weights := random_weights(device, seed))
    assert boot(built, chip.storage)[1].pull() == weights


@pytest.mark.parametrize("name", ["uno", "stm32f4"])
def test_the_loop_keeps_every_tick_through_a_save(name):
    """On the STM32 the storage starts dirty, so that the save must erase a sector."""
    board = usable(name)
    loop = wiring.with_default_pins(SMALL, board).replace(
        board={"setpoint": 55, "arm_at_boot": True}
    )
    chip, device = boot(image.build(loop, board), bytes(2 * board.bank))
    chip.set_analog(0, board.pins.analog.counts // 2)
    chip.time_calls(["tt_control_step"])
    start = chip.time
    device.save()
    assert chip.time - start > 0.25
    assert len(chip.take_calls()) == pytest.approx((chip.time - start) / loop.period, abs=1.5)
    assert (device.status().overruns, device.status().memory, chip.resets) == (0, "saved", 0)


@every_board
def test_weights_of_another_loop_are_refused_and_a_reset_clears_all(name):
    built = image.build(SMALL, usable(name))
    chip, device = boot(built)
    fresh = device.pull()
    device.push(random_weights(device, 1))
    _, other = boot(
        image.build(SMALL.replace(sensor={"range": [0, 80]}), built.board), chip.storage
    )
    assert (other.status().memory, other.pull().values) == ("refused", fresh.values)
    device.factory_reset()
    assert boot(built, chip.storage)[1].pull() == fresh


def test_a_storage_file_outlasts_the_emulator(tmp_path):
    path = tmp_path / "flash.bin"
    with (
        emulators.launch("emu:stm32f4", SMALL, storage=path) as one,
        open_device(one.url) as device,
    ):
        device.push(weights := random_weights(device, 1))
    with (
        emulators.launch("emu:stm32f4", SMALL, storage=path) as two,
        open_device(two.url) as device,
    ):
        assert device.pull() == weights


def test_qemus_own_flash_controller_takes_a_save():
    need_tools("qemu-system-arm")
    with emulators.launch("qemu:microbit", SMALL) as emulator:
        with open_device(emulator.url) as device:
            device.push(weights := random_weights(device, 1))
            device.upload(random_weights(device, 2))
        emulator.power_cycle()
        with open_device(emulator.url) as device:
            assert device.pull() == weights
