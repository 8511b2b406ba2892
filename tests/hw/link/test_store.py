"""What a board remembers, on models of EEPROM and flash."""

import struct
import zlib

import pytest
from trimtab._native import ffi

import trimtab as tt
from hw.link.kit import PLAIN, Memory, boot, learn
from trimtab.hw.device import Device
from trimtab.hw.link.protocol import Call
from trimtab.hw.link.requests import Link
from trimtab.loop.learning import Words

KINDS = ["eeprom", "flash", "background flash"]  # the last erases without stalling
RECORD = 4 * (3 + 16 + 25 + 12 + 1)  # bytes: two fit a bank


def state(device):
    return device.words().row, device.status().setpoint, bytes(ffi.buffer(device.tuning()))


def change(device, number):
    """Give every weight, the setpoint and the tuning a value that depends on `number`."""
    values = [(number * 7919 + i) * 12347 % 2**28 for i in range(device.identity.weight_count)]
    model = [value + 2**24 for value in values[: device.frame.model_count - 1]]
    device.set_words(Words(values, [*model, number % 2]))
    device.set_setpoint(number * 1001)
    tuning = device.tuning()
    tuning.high[0] = 30000 - number
    device.tune(tuning)


def saved(kind, saves):
    device, _, _ = boot(memory := Memory(kind))
    for number in range(1, saves + 1):
        change(device, number)
        device.save()
    return memory, state(device)


@pytest.mark.parametrize("kind", KINDS)
def test_learn_reboot_download_gives_the_same_weights(kind):
    device, port, _ = boot(memory := Memory(kind, slow=5))
    fresh = state(device)
    for _ in range(6):
        learn(device, port)
        device.disarm()
        device.save()
        before = state(device)
        device, port, _ = boot(memory)
        assert state(device) == before != fresh
    assert device.status().saves == 6
    assert not memory.misuse


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("saves", [0, 1, 4])
@pytest.mark.parametrize("factory", [False, True])
def test_a_power_cut_at_any_write_leaves_the_old_state_or_the_new(kind, saves, factory):
    start, old = saved(kind, saves)

    def attempt(cut_at):
        device, _, _ = boot(memory := start.copy())
        change(device, 99)
        memory.operations, memory.cut_at = 0, cut_at
        device.link.call(Call.FACTORY if factory else Call.SAVE)
        while device.status().saving and memory.operations < cut_at:
            device.link.listen(0.05)
        return memory, state(device)

    whole, new = attempt(float("inf"))
    outcomes = []
    # A factory reset of EEPROM goes on to blank hundreds of bytes, all in the same way.
    cuts = [n for n in range(1, whole.operations + 2) if n <= RECORD + 8 or n % 16 == 0]
    for cut_at in [*cuts, whole.operations + 1]:
        device, _, _ = boot(memory := attempt(cut_at)[0].copy())
        outcomes.append(state(device))
        assert outcomes[-1] in (old, new)
        if cut_at % 8 == 1:  # the store still works
            change(device, 50)
            device.save()
            assert state(boot(memory)[0]) == state(device)
            assert not memory.misuse
    assert (outcomes[0], outcomes[-1]) == (old, new)


@pytest.mark.parametrize("kind", KINDS)
def test_a_factory_reset_leaves_no_trace(kind):
    memory, old = saved(kind, 4)
    boot(memory)[0].factory_reset()
    assert state(boot(memory)[0]) == state(boot()[0])
    assert memory.content.count(b"TTS2") == 1
    assert struct.pack("<i", old[0][-2]) not in memory.content


def test_the_stored_format():
    memory, (values, setpoint, tuning) = saved("eeprom", 1)
    magic, key, sequence, _, stored_setpoint = struct.unpack_from("<4sIIIi", memory.content)
    assert (magic, key, sequence) == (b"TTS2", boot()[0].identity.origin_id, 1)
    assert stored_setpoint == setpoint
    assert memory.content[20:76] == tuning.ljust(56, b"\0")
    *stored, crc = struct.unpack_from("<37iI", memory.content, 76)
    assert (stored, crc) == (values, zlib.crc32(memory.content[: RECORD - 4]))


def test_a_damaged_record_gives_way_to_the_one_before():
    memory, _ = saved("eeprom", 2)
    memory.content[RECORD + 100] ^= 4
    assert state(boot(memory)[0]) == saved("eeprom", 1)[1]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "other", [{"sensor": {"range": [-3.0, 3.0]}}, {"net": {"hidden": 3}}, {"net": {"seed": 1}}]
)
def test_weights_for_another_loop_are_refused(kind, other):
    memory, _ = saved(kind, 3)
    loop = PLAIN.replace(**other)
    device, _, _ = boot(memory, loop)
    assert device.status().memory == "refused"
    assert state(device) == state(boot(loop=loop)[0])
    change(device, 5)
    device.save()
    assert state(boot(memory, loop)[0]) == state(device)
    assert not memory.misuse


def test_an_image_that_arms_at_boot_does_not_run_what_was_tried_at_the_bench():
    device, port, _ = boot(memory := Memory("eeprom"))
    learn(device, port)
    device.disarm()
    device.save()
    armed = boot(memory, arm_at_boot=True)[0]
    assert device.status().setpoint != 0 == armed.status().setpoint
    assert armed.status().memory == "saved"


def test_new_gains_keep_the_weights_and_take_effect():
    memory, (values, _, _) = saved("eeprom", 1)
    loop = PLAIN.replace(pid={"kp": 1.0})
    assert state(boot(memory, loop)[0]) == (values, *state(boot(loop=loop)[0])[1:])


@pytest.mark.parametrize("kind", KINDS)
def test_a_slow_save_misses_no_tick_and_stores_one_instant(kind):
    device, port, motor = boot(memory := Memory(kind, slow=40))
    learn(device, port, [0.5])
    device.set_setpoint(-1 << 23)
    device.link.call(Call.SAVE)
    port.wait(0.3)
    during = device.words()
    assert device.status().saving
    while device.status().saving:
        port.wait(0.1)
    assert motor.speed == pytest.approx(-1, abs=0.1)
    assert boot(memory.copy())[0].words() == during
    assert not memory.misuse


def test_flash_is_never_erased_while_the_pins_are_driven():
    device, port, _ = boot(memory := Memory("flash", content=bytes(992)))
    driven = []
    memory.on_erase = lambda: driven.append(port.pins()[0])
    learn(device, port)
    for _ in range(2):
        device.save()
    with pytest.raises(tt.Error, match="Disarm"):
        device.save()
    assert device.status().state == "armed"
    device.disarm()
    device.save()
    assert driven
    assert not any(driven)


SLOW = PLAIN.replace(period=0.9, move_time=45.0, pid={"ki": 0.2, "crossover": 0.2, "kd": 0.0})


def test_autosaves_wear_eeprom_slowly():
    device, port, _ = boot(memory := Memory("eeprom"), SLOW)
    device.arm(None)
    port.wait(50)
    assert device.status().saves == 0
    port.wait(8 * 3600)
    assert device.status().saves in range(11, 15)  # six in the first hour, then one an hour
    assert max(memory.wear) <= 4
    device.disarm()
    port.wait(2 * 3600)
    saves = device.status().saves
    port.wait(2 * 3600)
    assert device.status().saves == saves


def test_a_fault_stops_autosaves():
    device, port, motor = boot(Memory("eeprom"), SLOW)
    device.arm(None)
    motor.broken = True
    port.wait(600)
    assert device.status().saves == 0


def test_worn_memory_is_reported_and_keeps_the_last_save():
    memory, old = saved("eeprom", 1)
    device, _, _ = boot(memory)
    change(device, 9)
    memory.stuck = True
    with pytest.raises(tt.Error, match="did not read back"):
        device.save()
    assert state(boot(memory)[0]) == old


def test_a_board_with_no_room_says_so():
    for memory in (None, Memory("eeprom", bank=100)):
        with pytest.raises(tt.Error, match="no memory"):
            boot(memory)[0].save()


@pytest.mark.parametrize("ending", ["silence", "new host"])
def test_half_an_upload_is_never_used(ending):
    memory, old = saved("eeprom", 1)
    device, port, _ = boot(memory)
    device.link.call(Call.LOAD, struct.pack("<I", device.identity.weights_id))
    device.link.call(Call.WRITE, struct.pack("<H4i", 0, 1, 2, 3, 4))
    for use in (device.arm, device.save, device.pull):
        with pytest.raises(tt.Error, match="present state"):
            use()
    if ending == "silence":
        port.wait(2.1)
    else:
        device = Device(Link(port))
    assert state(device) == old


@pytest.mark.parametrize("stalls", [False, True])
def test_a_copy_in_ram_is_committed_once_a_save_and_never_stalls_the_pins(stalls):
    memory, kept, works = Memory("eeprom"), [], True

    @ffi.callback("_Bool(void *)")
    def commit(_):
        kept.append(memory.copy())
        return works

    memory.storage.commit, memory.storage.erase_stalls = commit, stalls
    device, port, _ = boot(memory)
    learn(device, port)
    if stalls:
        with pytest.raises(tt.Error, match="Disarm it"):
            device.save()
    else:
        device.save()
    assert len(kept) == (not stalls)
    device.disarm()
    kept.clear()
    device.save()
    (copy,) = kept
    assert state(boot(copy)[0]) == state(device)
    works = False
    with pytest.raises(tt.Error, match="did not read back"):
        device.save()
