"""One run that any Python can make, MicroPython too, with a Controller or an exported Loop.

The rig is in integers. Its readings fit a 32-bit float exactly, and it takes commands as counts.
"""

TICKS = 6000
LOOP = {
    "format": 1,
    "period": 0.125,
    "move_time": 12.5,
    "sensor": {"range": [20.0, 80.0], "unit": "°C"},
    "actuator": {"range": [0.0, 1.0], "safe": 0.0},
    "pid": {"kp": 0.02, "ki": 0.0078125, "crossover": 0.56},
    "inputs": [{"name": "supply", "range": [20.0, 28.0]}],
}


def drive(loop, retune=True):
    """A checksum of the commands so far, after each hundred ticks."""
    level, total, totals = 50 << 10, 0, []
    for tick in range(TICKS):
        supply = 22 + abs(tick % 256 - 128) / 32
        reading = float("nan") if tick == 700 else level / 1024
        setpoint = 70 - 40 * (tick // 300 % 2)
        if retune and tick == 4000:
            loop.retune(kp=0.03, kd=0.001, filter=0.3, limits=(0.125, 0.875))
        if tick == 5000:
            loop.restart(command=0.5)
        if retune and tick == 5800:
            loop.retune(mode="frozen")
        motion = {"rate": 0.5} if tick % 1000 > 980 else {}
        command = round(65534 * loop.step(setpoint, reading, inputs=[supply], **motion))
        level += (command * int(32 * supply) // 480 - level) // 32
        total = (total * 31 + command) % 1000003
        if tick % 100 == 99:
            totals.append(total)
    return totals
