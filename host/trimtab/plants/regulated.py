"""Plants for a policy: each returns its whole state."""

import math

from trimtab.loop.rows import Row

GRAVITY = 386.09  # in/s²
STOREYS = 5
TOP_SPEED = 8.0  # rad/s
FIN_LIMIT = FIN_RATE = 25.0  # degrees, and degrees a second
WHEEL_MASS, WHEEL_RADIUS, BACK_EMF = 0.25, 0.04, 0.2  # kg for both, m, and V·s/rad


def pendulum(
    x: Row, u: float, dt: float, mass: float = 1.0, length: float = 1.0, gravity: float = 10.0
) -> Row:
    """A rod on a motor too weak to lift it in one swing. N·m in; the angle is 0 when upright."""
    acceleration = 1.5 * gravity / length * math.sin(x[0]) + 3 * u / (mass * length * length)
    x[1] = min(max(x[1] + dt * acceleration, -TOP_SPEED), TOP_SPEED)
    x[0] += dt * x[1]
    x[0] -= 2 * math.pi * math.floor(x[0] / (2 * math.pi) + 0.5)
    return x


def building(
    x: Row,
    u: float,
    dt: float,
    weight: float = 100.0,
    stiffness: float = 31.54,
    damping: float = 0.05,
    ground: float = 0.0,
) -> Row:
    """Five storeys on shaking ground, with a tendon in the first. kip in; drifts in inches out.

    The state is each storey's drift and then its rate. `ground` is an acceleration in g. The
    damping is Rayleigh's, exact in the first and third modes.
    """
    mass = weight / GRAVITY
    root = 2 * math.sqrt(stiffness / mass)
    first, third = root * math.sin(math.pi / 22), root * math.sin(5 * math.pi / 22)
    viscous = 2 * damping / (first + third)
    for _ in range(2):
        for i in range(STOREYS):
            x[i] += dt / 4 * x[STOREYS + i]
        shear = stiffness * (x[0] + viscous * x[STOREYS]) - u
        below = ground * GRAVITY  # the acceleration of the floor below, less the drag on it
        for i in range(STOREYS):
            above = 0.0
            if i + 1 < STOREYS:
                above = stiffness * (x[i + 1] + viscous * x[STOREYS + i + 1])
            floor = (above - shear) / mass
            x[STOREYS + i] += dt / 2 * (floor - below - viscous * first * third * x[STOREYS + i])
            shear, below = above, floor
        for i in range(STOREYS):
            x[i] += dt / 4 * x[STOREYS + i]
    return x


def ship(
    x: Row,
    u: float,
    dt: float,
    inertia: float = 3.15e6,
    righting: float = 3.98e6,
    lift: float = 2.45e6,
    slope: float = 0.0,
) -> Row:
    """A ship at 8 m/s rolls in a beam sea. Fin demand in; roll, its rate and fin angle out.

    All are in degrees, and so is `slope`, the slope of the waves.
    """
    h = dt / 2
    roll, rate, fin = math.radians(x[0]), math.radians(x[1]), x[2]
    demand, closing = min(max(u, -FIN_LIMIT), FIN_LIMIT), 1 - math.exp(-h / 0.15)
    for _ in range(2):
        turn = min(max(closing * (demand - fin), -h * FIN_RATE), h * FIN_RATE)
        roll += h / 2 * rate
        moment = lift * math.radians(fin + turn / 2) + 3.91e6 * math.radians(slope)
        moment -= righting * roll + 1.15e6 * roll**3
        drag = h / 2 * (0.53 * lift + 6.24e5 + 4.16e5 * abs(rate)) / inertia
        rate = (rate * (1 - drag) + h * moment / inertia) / (1 + drag)
        roll += h / 2 * rate
        fin += turn
    x[0], x[1], x[2] = math.degrees(roll), math.degrees(rate), fin
    return x


def robot(
    x: Row,
    u: float,
    dt: float,
    mass: float = 0.9,
    height: float = 0.08,
    inertia: float = 0.004,
    strength: float = 0.09,
    friction: float = 0.6,
) -> Row:
    """A robot that balances on two wheels. Volts in; position, speed, tilt and its rate out.

    `height` is that of the body's centre above the axle, and `inertia` is about that centre.
    `strength` is the motors' torque a volt at stall, and `friction` the volts that the gears take.
    A fallen robot lies where it is.
    """
    rolling, turning = mass + WHEEL_MASS, inertia + mass * height * height
    h = dt / 4
    for _ in range(4):
        if abs(x[2]) > math.pi / 2:
            x[1] = x[3] = 0.0
            break
        spin = x[1] / WHEEL_RADIUS - x[3]
        torque = strength * (u - BACK_EMF * spin - friction * spin / (abs(spin) + 2))
        lean, coupling = mass * height * math.sin(x[2]), mass * height * math.cos(x[2])
        push, topple = torque / WHEEL_RADIUS + lean * x[3] * x[3], 9.81 * lean - torque
        tipping = (topple - coupling * push / rolling) / (turning - coupling * coupling / rolling)
        x[1] += h * (push - coupling * tipping) / rolling
        x[3] += h * tipping
        x[0] += h * x[1]
        x[2] += h * x[3]
    return x
