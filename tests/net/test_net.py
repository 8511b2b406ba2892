"""tt.Net on the host: against its float twin, at its limits, and with bad input."""

import copy
import pickle

import numpy as np
import pytest

import trimtab as tt
from net_support import random_net


class PortableNet(tt.Net):
    use_vectors = 0


class NarrowNet(tt.Net):
    use_vectors = min(tt.Net.use_vectors, 1)  # without AVX-512


def wave(rows, inputs, outputs, seed=0):
    random = np.random.default_rng(seed)
    x = random.uniform(-1, 1, (rows, inputs))
    mix = np.random.default_rng(1).normal(0, 2 / np.sqrt(inputs), (inputs, outputs))
    return x, 0.45 + 0.4 * np.sin(x @ mix)


@pytest.mark.parametrize("kind", [tt.Net, PortableNet])
def test_tanh_is_within_two_lsb_for_every_input(kind):
    """Two inputs reach every Q18 value that the table can see."""
    net = kind(2, 1, 1, bias=False)
    net.weights = [[7, 1 / 8]], [[1]]
    coarse, fine = np.meshgrid(np.arange(-32768, 32768), np.arange(56))
    x = np.column_stack([coarse.ravel(), fine.ravel()]) / 32768
    assert np.abs(net.predict(x)[:, 0] - np.tanh(x @ [7, 1 / 8])).max() * 32768 < 1.5


KINDS = [
    {},
    {"momentum": 0},
    {"momentum": (0.3, 0.99), "rate": (0.1, 0.001)},
    {"output": "tanh", "amplitude": (1.7, 0.9), "slope": (0.6, 2), "bias": False, "rate": 0.003},
    {"amplitude": (0.5, 2), "limit": (4, 4), "rate": 0.01},
    {"hidden": "logistic", "output": "logistic", "rate": 0.2, "init": "normal"},
]


@pytest.mark.parametrize("kind", KINDS)
def test_fixed_follows_float_step_by_step(kind):
    x, y = wave(50, 5, 3)
    fixed, exact = tt.Net(5, 11, 3, **kind), tt.FloatNet(5, 11, 3, **kind)
    start = exact.weights
    assert fixed.learn(x, y) == pytest.approx(exact.learn(x, y), abs=2e-3)
    for ours, theirs, first in zip(fixed.weights, exact.weights, start, strict=True):
        assert np.abs(ours - theirs).max() < 0.01 * np.abs(theirs - first).max()


@pytest.mark.parametrize("kind", KINDS)
def test_final_error_is_within_five_percent_of_float(kind):
    errors = []
    for make in (tt.Net, tt.FloatNet):
        net, (x, y) = make(3, 12, 2, **kind), wave(2000, 3, 2, seed=5)
        before = np.mean((net.predict(x) - y) ** 2)
        net.learn(*wave(50_000, 3, 2))
        errors.append(np.mean((net.predict(x) - y) ** 2))
        assert errors[-1] < (0.1 if net.spec.bias else 0.95) * before
    assert errors[0] == pytest.approx(errors[1], rel=0.05)


@pytest.mark.slow
def test_unexcited_weights_do_not_drift_in_1e8_steps():
    """One input is always zero, and nothing acts on the difference of two that are always equal."""
    random = np.random.default_rng(0)
    level = random.uniform(-1, 1, 500_000)
    x = np.column_stack([level, -level, 0 * level])
    y = 0.5 * level + random.normal(0, 0.02, len(level))
    net = tt.Net(3, 2, 1, rate=0.003)
    before = net.weights[0]
    for _ in range(200):
        net.learn(x, y)
    moved = net.weights[0] - before
    assert np.all(moved[:, 2] == 0)
    assert np.abs(moved[:, 0] + moved[:, 1]).max() < 0.01


@pytest.mark.parametrize("kind", [tt.Net, tt.FloatNet])
def test_weights_stop_at_their_limit_and_come_back(kind):
    net, x = kind(1, 1, 1, rate=5, limit=2, bias=False), np.full((3000, 1), 0.05)
    net.weights = [[1]], [[1]]
    assert np.all(np.diff(net.learn(x, np.ones(3000))[:, 0]) >= 0)
    assert [each.item() for each in net.weights] == pytest.approx([2, 2], abs=1e-3)
    assert net.learn(x, np.full(3000, 0.05))[-1] == pytest.approx(0.05, abs=1e-3)


@pytest.mark.parametrize("seed", range(60))
def test_vector_and_portable_builds_give_the_same_bits(seed):
    if not tt.Net.use_vectors:
        pytest.skip("this processor has neither AVX2 nor NEON")
    random = np.random.default_rng(seed)
    if seed % 3:
        net = random_net(random, driven=seed % 2)
    else:
        net = tt.Net(*random.integers(1, 80, 2), random.choice([1, 1, 3, 20]))
    portable, narrow = (kind(**net.spec.arguments()) for kind in (PortableNet, NarrowNet))
    portable.state = narrow.state = net.state
    x, y = (random.uniform(-1, 1, (300 + seed, n)) for n in (net.spec.inputs, net.spec.outputs))
    x[::3] = random.choice([-1, -1, 1], x[::3].shape)
    x = x.astype(np.float32 if seed % 4 else np.float64)
    assert np.array_equal(net.predict(x), portable.predict(x))
    assert np.array_equal(narrow.predict(x), portable.predict(x))
    assert np.array_equal(net.learn(x, y), portable.learn(x, y))
    assert np.array_equal(net.state, portable.state)


def test_the_largest_net_sums_without_wrapping():
    net = tt.Net(1000, 1000, 1)
    net.weights = [np.full_like(matrix, -8) for matrix in net.weights]
    assert net.predict([-np.ones(1000), np.ones(1000)]).tolist() == [[-1], [32767 / 32768]]


def test_rows_one_at_a_time_equal_one_batch():
    x, y = wave(600, 4, 1)
    batch, single = tt.Net(4, 8, 1), tt.Net(4, 8, 1)
    steps = [single.learn(row.tolist(), target[0]) for row, target in zip(x, y, strict=True)]
    assert np.array_equal(batch.learn(np.asfortranarray(x), y[:, 0]), steps)
    assert np.array_equal(batch.predict(x), [single.predict(row) for row in x])
    assert batch.predict(np.empty((0, 4))).shape == (0, 1)


def test_copies_carry_the_momentum_and_assigning_weights_clears_it():
    x, y = wave(20, 4, 1)
    net = tt.Net(4, 8, 1)
    net.learn(x, y)
    copies = [copy.copy(net), pickle.loads(pickle.dumps(net))]
    resting = copy.deepcopy(net)
    resting.weights = weights = net.weights
    resting.learn(x[0], resting.predict(x[0]))
    assert all(map(np.array_equal, resting.weights, weights))
    outputs = net.learn(x, y)
    assert all(np.array_equal(each.learn(x, y), outputs) for each in copies)


@pytest.mark.parametrize("kind", [tt.Net, PortableNet, tt.FloatNet])
class TestBadInput:
    @pytest.mark.parametrize("bad", [np.nan, np.inf])
    @pytest.mark.parametrize("dtype", [np.float32, np.float64])
    def test_a_gap_is_named_and_nothing_is_learned(self, kind, bad, dtype):
        x, y = (each.astype(dtype) for each in wave(1000, 3, 1))
        net = kind(3, 4, 1)
        before, x[901, 2] = net.weights, bad
        with pytest.raises(tt.Error, match=r"x\[901, 2\]"):
            net.learn(x, y)
        with pytest.raises(tt.Error, match=r"x\[901, 2\]"):
            net.predict(x)
        assert all(map(np.array_equal, net.weights, before))

    def test_values_beyond_the_range_saturate_with_a_warning(self, kind):
        net = kind(2, 4, 1)
        with pytest.warns(UserWarning, match="Scale them"):
            assert net.predict([1e300, -3]) == net.predict([1, -1])

    @pytest.mark.parametrize(
        ("x", "y", "message"),
        [
            (np.zeros((5, 3)), np.zeros(5), "rows of 2"),
            (np.zeros((5, 2)), np.zeros(4), r"need \(5, 1\)"),
            ([[0, 0], [0]], [0, 0], "equal length"),
            ([["a", "b"]], [0], "not an array of numbers"),
        ],
    )
    def test_wrong_shapes(self, kind, x, y, message):
        with pytest.raises(tt.Error, match=message):
            kind(2, 4, 1).learn(x, y)

    @pytest.mark.parametrize(
        "bad",
        [
            {"hidden": "linear"},
            {"output": "relu"},
            {"rate": -1},
            {"rate": (1, 2, 3)},
            {"momentum": 1},
            {"slope": np.nan},
            {"limit": 3},
            {"units": 1001},
            {"units": 2.5},
            {"init": "zeros"},
        ],
    )
    def test_arguments(self, kind, bad):
        with pytest.raises(tt.Error, match=f"^{next(iter(bad))} is"):
            kind(**{"inputs": 2, "units": 4, "outputs": 1} | bad)

    def test_weights_that_the_format_cannot_hold(self, kind):
        net = kind(1, 1, 1, slope=(2, 1))
        with pytest.raises(tt.Error, match=r"W1\[0, 1\] is 5.*±4"):
            net.weights = [[0, 5]], [[0, 0]]
        with pytest.raises(tt.Error, match="bias last"):
            net.weights = [[0]], [[0, 0]]
