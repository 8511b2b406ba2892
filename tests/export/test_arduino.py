"""The examples, built by the real Arduino tools and run on simavr."""

import subprocess

import numpy as np
import pytest

import mega_model
import trimtab as tt
from firmware_support import ASSIST, POLICY, built, device_on, usable
from support import need_tools
from trimtab import export
from trimtab.export import saved
from trimtab.hw.build import wiring
from trimtab.hw.emulators import machine
from trimtab.hw.emulators.child import Child
from trimtab.hw.emulators.server import Server
from trimtab.loop import from_dict

TCCR1A, TCCR1B, ICR1, OCR1A, PORTB = 0x80, 0x81, 0x86, 0x88, 0x25


def sketch(loop, name, folder, board="uno"):
    library = folder / "libraries/Trimtab"
    export.write(export.adapt(loop, "arduino"), "arduino", library)
    return built(library / f"examples/{name}/{name}.ino", folder, board)


def spare_ram(chip):
    return chip.board.ram.size - chip.program.ram_used(chip.board.ram.addresses) - chip.stack_used()


def analog_write(chip):
    """What analogWrite last put on pin 9, from 0 to 1."""
    return chip.data[OCR1A] / 255 if chip.data[TCCR1A] & 0x80 else chip.data[PORTB] >> 1 & 1


def test_the_example_sketch_closes_a_loop_across_the_wrap_of_micros(tmp_path):
    wires = {
        "sensor": {"analog": "A2", "scale": [0, 100]},
        "actuator": {"pwm": "D9", "direction": "D8"},
    }
    uno, loop = usable("uno"), from_dict(ASSIST | {"board": wires | {"setpoint": 62}})
    chip = machine.start(uno, sketch(loop, "Loop", tmp_path))
    soon = (2**22 - 1000).to_bytes(4, "little")  # it wraps in a second
    chip.write_ram(chip.program.address_of("timer0_overflow_count"), soon)
    y = 25.0
    for tick in range(1, 600):
        chip.set_analog(2, int(np.clip(y / 100 * 1024, 0, 1023)))
        chip.run(tick * 0.01)
        y += 0.03 * (20 + 80 * analog_write(chip) - y)
    assert y == pytest.approx(62, abs=0.3)
    assert spare_ram(chip) > 150


def at_a_quarter(frequency):
    """A sketch leaves an encoder unread, and so gives the safe command: 25%, active low."""
    wires = {
        "sensor": {"encoder": ["D2", "D3"], "per_count": 0.01},
        "actuator": {"pwm": "D9", "frequency": frequency, "scale": [1, 0]},
    }
    return from_dict(ASSIST | {"actuator": {"range": [0, 1], "safe": 0.25}, "board": wires})


def test_the_example_sketch_switches_a_slow_pwm_itself(tmp_path):
    chip = machine.start(usable("uno"), sketch(at_a_quarter(5), "Loop", tmp_path))
    levels = []
    for millisecond in range(200, 600):
        chip.run(millisecond / 1000)
        levels.append(chip.level(9))
    assert np.mean(levels) == pytest.approx(0.75, abs=0.02)
    assert np.diff(np.flatnonzero(np.diff(levels) < 0)).tolist() == pytest.approx([200], abs=3)


def test_the_example_sketch_sets_the_frequency_of_a_fast_pwm(tmp_path):
    chip = machine.start(usable("uno"), sketch(at_a_quarter(20_000), "Loop", tmp_path))
    chip.run(0.1)
    assert chip.level(9) == pytest.approx(0.75, abs=0.02)
    assert (chip.data[TCCR1B] & 7, chip.data[ICR1] + 256 * chip.data[ICR1 + 1]) == (1, 799)


def heater_and_cooler(sensor, outlet, **actuator):
    """Its command is a hundredth for each degree below 50."""
    wires = {"sensor": sensor, "actuator": outlet, "setpoint": 50}
    law = {"pid": {"kp": 0.01, "crossover": 1.0}, "net": {"mode": "off", "hidden": 1, "replay": 16}}
    both = {
        "actuator": {"range": [-0.4, 1], "safe": 0} | actuator,
        "supervisor": {"enabled": False},
    }
    return from_dict(ASSIST | law | both | {"board": wires})


def shares_high(loop, folder, readings, pins):
    """For each reading that the board's own model of the sensor shows."""
    uno = usable("uno")
    chip = machine.start(uno, sketch(loop, "Loop", folder))
    sensor = wiring.plan(loop, uno)[0].sensors[0]
    sensor.attach(chip)
    chip.outputs_changed = lambda: sensor.answer(chip)
    for reading in readings:
        sensor.show(chip, reading, reading, 0.0)
        chip.run(chip.time + 0.7)
        levels = [(chip.run(chip.time + 0.002), [*map(chip.level, pins)])[1] for _ in range(500)]
        yield pytest.approx(np.mean(levels, axis=0).tolist(), abs=0.025)


@pytest.mark.slow
@pytest.mark.parametrize(
    "sensor",
    [
        {"analog": "A1", "thermistor": {"r25": 10e3, "beta": 3950.0, "pullup": 4700.0}},
        {"analog": "A1", "table": [[0.5, 100], [2.5, 60], [4.5, 0]]},
    ],
)
def test_the_example_sketch_reads_a_curve_and_drives_a_heater_and_a_cooler(sensor, tmp_path):
    loop = heater_and_cooler(sensor, {"pwm": "D9", "cooler": "D10", "frequency": 10})
    shares = shares_high(loop, tmp_path, [25, 70, -90], [9, 10])
    assert [*shares] == [[0.25, 0], [0, 0.5], [0, 0]]


@pytest.mark.slow
@pytest.mark.parametrize("chip", ["max6675", "max31855"])
def test_the_example_sketch_reads_a_thermocouple_and_drives_relays(chip, tmp_path):
    outlet = {"relay": "D7", "cooler": "D8", "active_low": True}
    sensor = {chip: {"cs": "D4", "sck": "D5", "so": "D6"}}
    loop = heater_and_cooler(sensor, outlet, relay={"cycle": 0.08})
    shares = shares_high(loop, tmp_path, [25, 70, np.nan], [7, 8])
    assert [*shares] == [[0.75, 1], [1, 0.5], [1, 1]]


@pytest.mark.slow
def test_the_example_sketch_follows_a_profile_when_it_is_told_to(tmp_path):
    loop = heater_and_cooler({"analog": "A1", "scale": [0, 100]}, {"pwm": "D9", "direction": "D8"})
    loop = loop.replace(profile={"points": [[0, 30], [1, 70]]}, net={"lean": False})
    chip = machine.start(usable("uno"), sketch(loop, "Loop", tmp_path))
    chip.set_analog(1, 205)

    def after(key, seconds):
        chip.queue(key)
        chip.run(chip.time + seconds)
        return analog_write(chip)

    steps = (b"", 0.2), (b"s", 0.5), (b"p", 1), (b"s", 0.25), (b"", 0.4), (b"s", 0.1), (b"a", 0.05)
    duties = [after(*step) for step in steps]
    assert duties == pytest.approx([0, 0.3, 0.3, 0.4, 0, 0.14, 0], abs=0.015)


@pytest.mark.slow
def test_the_example_sketch_follows_a_knob(tmp_path):
    loop = heater_and_cooler({"analog": "A1", "scale": [0, 100]}, {"pwm": "D9", "direction": "D8"})
    chip = machine.start(
        usable("uno"), sketch(loop.replace(board={"knob": "A3"}), "Loop", tmp_path)
    )
    chip.set_analog(1, 205)
    for counts, duty in (256, 0.15), (768, 0.45):
        chip.set_analog(3, counts)
        chip.run(chip.time + 0.3)
        assert analog_write(chip) == pytest.approx(duty, abs=0.01)


@pytest.mark.parametrize(
    ("changes", "cure"),
    [
        ({"sensor": {"analog": "A0", "table": [[1, 0], [4, 50]]}}, "Add points"),
        ({"actuator": {"pwm": "D9", "cooler": "D9"}}, "both use D9"),
        ({"actuator": {"pwm": "D9", "scale": [0, 0.5]}}, "would clip"),
        ({"actuator": {"relay": "D9", "cooler": "D8"}}, "needs times"),
        ({"knob": "A0"}, "both use A0"),
        ({"setpoint": 900}, "outside sensor.range"),
    ],
)
def test_a_sketch_may_have_any_pins_but_not_wiring_that_cannot_work(changes, cure):
    wires = {"sensor": {"analog": "A0", "scale": [0, 100]}, "actuator": {"pwm": "D44"}}
    values = ASSIST | {"actuator": {"range": [-1, 1], "safe": 0}}
    assert export.sources(from_dict(values | {"board": wires}), "arduino")
    with pytest.raises(tt.Error, match=cure):
        export.sources(from_dict(values | {"board": wires | changes}), "arduino")


AN_ESP32 = """
#include <cmath>
#include <cstdint>
#include <cstdio>
#define ARDUINO_ARCH_ESP32
#define ESP_ARDUINO_VERSION_MAJOR 3
#define constrain(x, low, high) fmin(fmax(x, low), high)
enum { OUTPUT, A2 };
uint32_t micros() { return 0; }
void pinMode(int, int) {}
int analogRead(int) { return 2048; }
uint32_t analogReadMilliVolts(int) { return 1650; }
void analogWrite(int, int) {}
void analogWriteResolution(int, int bits) { printf("%d ", bits); }
void analogWriteFrequency(int, uint32_t hertz) { printf("%u ", hertz); }
void setup();
double sense(int, double, double);
int main() { setup(); printf("%g", sense(A2, 0, 100)); }
"""


def test_the_example_sketch_reads_an_esp32s_converter(tmp_path):
    """Against a stand-in for its core."""
    need_tools("g++")
    export.write(at_a_quarter(20_000), "arduino", tmp_path)
    (tmp_path / "src/Arduino.h").write_text(AN_ESP32)
    sources = ["-xc++", "examples/Loop/Loop.ino", "-xc", *(tmp_path / "src").glob("*.c")]
    subprocess.run(["gcc", "-Isrc", *sources, "-lm", "-o", "sketch"], cwd=tmp_path, check=True)
    assert subprocess.check_output([tmp_path / "sketch"], text=True) == "10 20000 50"


COPIED_FLASH = """
#include <cstdio>
#include <vector>
#include <TrimtabDevice.h>
struct Port {
    int read() { return -1; }
    int availableForWrite() { return 1; }
    int write(uint8_t) { return 1; }
} port;
struct Eeprom { // as an ESP32's
    std::vector<uint8_t> flash, copy;
    int commits = 0;
    void begin(size_t size) { flash.resize(size, 255); copy = flash; }
    uint16_t length() { return copy.size(); }
    uint8_t read(int at) { return copy.at(at); }
    void write(int at, uint8_t value) { copy.at(at) = value; }
    bool commit() { flash = copy; return ++commits; }
} eeprom;
uint32_t now;
uint32_t micros() { return now += 50; }
float driven = -1;
float sense() { return 40; }
void drive(float command) { driven = command; }
TrimtabDevice device(sense, drive), rebooted(sense, drive);
void run() { for (int i = 0; i < 2000; i++) device.run(); }
int main() {
    eeprom.begin(3000); // the sketch's own data
    eeprom.flash[2999] = eeprom.copy[2999] = 7;
    printf("%d ", device.begin(port, eeprom, 100));
    printf("%g ", driven);
    device.setSetpoint(65);
    device.arm();
    run();
    printf("%d %d ", driven > 0, device.save());
    device.disarm();
    printf("%g %d ", driven, device.save());
    run();
    eeprom.begin(3000);
    rebooted.begin(port, eeprom, 100);
    printf("%d %g ", eeprom.commits, rebooted.setpoint());
    printf("%d %s", eeprom.flash[2999], device.faultName());
}
"""


def test_a_fast_device_writes_a_copy_of_flash_back_only_while_disarmed(tmp_path):
    need_tools("g++")
    export.write(from_dict(ASSIST), "arduino", tmp_path)
    (tmp_path / "src/Arduino.h").write_text("#include <stdint.h>\nuint32_t micros();\n")
    (tmp_path / "main.cpp").write_text(COPIED_FLASH)
    sources = ["main.cpp", *(tmp_path / "src").glob("*.c")]
    subprocess.run(["g++", "-Isrc", *sources, "-o", "sketch"], cwd=tmp_path, check=True)
    assert subprocess.check_output([tmp_path / "sketch"], text=True) == "1 0 1 0 0 1 1 65 7 none"


def test_the_example_sketch_runs_a_policy(tmp_path):
    chip = machine.start(usable("uno"), sketch(from_dict(POLICY), "Loop", tmp_path))
    chip.run(0.05)
    assert analog_write(chip) == pytest.approx(0.5, abs=0.01)  # untrained, it gives the safe 0 N·m


@pytest.mark.parametrize("second", ["Trimtab", "Elbow"], ids=["one library", "two libraries"])
def test_two_loops_run_in_one_sketch(second, tmp_path):
    loops = []
    for hidden, period in ((4, 0.01), (2, 0.02)):
        loop = from_dict(POLICY).replace(period=period, net={"hidden": hidden})
        policy = tt.Controller(loop)
        policy.weights = policy.weights[0], np.full((2, hidden + 1), 0.3)
        policy.save_weights(path := tmp_path / f"{hidden}.json")
        loops.append(loop.replace(net={"weights": str(path)}))
    source = both(
        *(loops, second, tmp_path),
        "double state[3] = {0.1, 0.2, 0.3}, u[2];\n"
        "if (a.due()) { a.act(state, u); last[0] = u[0]; }\n"
        "if (b.due()) { b.act(state, u); last[1] = u[0]; }",
    )
    chip = machine.start(usable("uno"), built(source, tmp_path))
    chip.run(0.1)
    at = chip.program.address_of("last") & 0xFFFF
    hosts = [tt.Controller(loop).act([0.1, 0.2, 0.3])[0] for loop in loops]
    assert np.frombuffer(bytes(chip.data[at : at + 8]), "<f4") == pytest.approx(hosts, abs=1e-3)
    assert abs(hosts[0] - hosts[1]) > 1e-2
    assert spare_ram(chip) > 150


@pytest.mark.slow
def test_two_loops_that_plan_link_for_a_mega(tmp_path):
    loops = [export.adapt(from_dict(ASSIST | {"period": p}), "arduino") for p in (0.01, 0.02)]
    body = "last[0] = a.step(60, 50) + b.step(60, 50); last[1] = b.status() & TT_SETPOINT_HELD;"
    assert built(both(loops, "Trimtab", tmp_path, body), tmp_path, mega_model.FQBN).flash


def both(loops, second, folder, body):
    export.write(loops[0], "arduino", folder / "libraries/Trimtab")
    export.write(loops[1], "arduino", folder / "libraries" / second, name="elbow")
    source = folder / "Both/Both.ino"
    source.parent.mkdir()
    source.write_text(
        "#include <Trimtab.h>\n#include <TrimtabElbow.h>\nTrimtab a;\nTrimtabElbow b;\n"
        f"volatile float last[2];\nvoid setup() {{}}\nvoid loop() {{\n{body}\n}}\n"
    )
    return source


def test_the_serial_target_matches_the_host(tmp_path):
    uno, loop = usable("uno"), from_dict(ASSIST)
    program = sketch(loop, "SerialTarget", tmp_path)
    child = Child(Server, uno, program, 0, 1.0, None, None)
    try:
        with tt.connect(child.call("url"), loop) as board:
            y = 50.0
            for tick in range(300):
                y += 0.03 * (100 * board.step(50 + 20 * (-1) ** (tick // 100), y) - y)
            assert (board.ticks, board.mismatches, board.loop.net.hidden) == (300, 0, 8)
        assert program.ram_used(uno.ram.addresses) + child.call("ask", "stack_used") < 2048 - 40
    finally:
        child.close()


def test_the_device_example_runs_a_policy_on_an_uno_and_remembers(tmp_path):
    loop = from_dict(POLICY)
    uno, program, host = usable("uno"), sketch(loop, "Device", tmp_path), tt.Controller(loop)
    host.weights = host.weights[0], np.full((2, 7), 0.3)
    chip = machine.start(uno, program)
    assert device_on(chip).push(host.learned)

    chip = machine.start(uno, program, chip.storage)
    for pin in range(3):
        chip.set_analog(pin, 640)
    device = device_on(chip)
    assert analog_write(chip) == pytest.approx(0.5, abs=0.01)  # the safe 0 N·m
    device.arm(timeout=0.2)
    chip.run(chip.time + 0.1)
    torque = host.act([0.25, 0.25, 0.5])[0]
    assert abs(torque) > 0.2 and 4 * analog_write(chip) - 2 == pytest.approx(torque, abs=0.02)
    chip.run(chip.time + 0.2)
    assert analog_write(chip) == pytest.approx(0.5, abs=0.01)
    assert device.status().stop == "silence" and spare_ram(chip) > 150


@pytest.mark.slow
def test_the_device_example_controls_by_itself_on_a_mega_and_says_what_an_uno_needs(tmp_path):
    wires = {"sensor": {"analog": "A0", "scale": [0, 100]}, "actuator": {"pwm": "D9"}}
    loop = from_dict(ASSIST | {"board": wires | {"setpoint": 62, "arm_at_boot": True}})
    with pytest.raises(AssertionError, match="avr-gcc on the PATH"):
        sketch(loop, "Device", tmp_path / "uno")
    program = sketch(loop, "Device", tmp_path, mega_model.FQBN)
    chip, y = machine.start(mega_model.like(usable("uno")), program), 25.0
    for tick in range(1, 400):
        chip.set_analog(0, int(y / 100 * 1024))
        chip.run(tick * 0.01)
        y += 0.03 * (20 + 80 * chip.level(9) - y)
    assert y == pytest.approx(62, abs=0.4)
    device = device_on(chip)
    device.save()
    assert (device.status().memory, device.status().overruns) == ("saved", 0)


KEEPER = """
#include <EEPROM.h>
#include <Trimtab.h>
Trimtab controller;
volatile uint8_t loaded = 9, tuned;
void setup() {
    uint8_t bytes[TRIMTAB_SAVED_SIZE];
    loaded = controller.load(EEPROM.get(0, bytes));
    tuned = controller.setGains(0.03, 0.1, 0) + controller.setGains(-1, 0, 0);
    for (int tick = 0; tick < 3; tick++) analogWrite(9, 255 * controller.stepf(60, 50));
    controller.save(bytes);
    EEPROM.put(512, bytes);
}
void loop() {}
"""


@pytest.mark.slow
def test_an_uno_beside_a_pid_retunes_and_keeps_what_it_learned(tmp_path):
    loop = export.adapt(from_dict(ASSIST), "arduino")
    export.write(loop, "arduino", tmp_path / "libraries/Trimtab")
    (tmp_path / "Keeper").mkdir()
    (source := tmp_path / "Keeper/Keeper.ino").write_text(KEEPER)
    host = tt.Controller(loop.replace(net={"mode": "frozen"}))
    host.weights = host.weights[0], np.full((1, 9), 0.01)
    stored = saved.pack(loop, host.learned).ljust(1024, b"\xff")
    chip = machine.start(usable("uno"), built(source, tmp_path), stored)
    chip.run(2)
    flags = [chip.data[chip.program.address_of(name) & 0xFFFF] for name in ("loaded", "tuned")]
    assert flags == [0, 1] and saved.unpack(chip.storage[512:]).values == host.learned.values
    assert spare_ram(chip) > 50
