"""The float net against finite differences and the textbook's equations."""

import numpy as np
import pytest

import trimtab as tt

KINDS = [
    {},
    {"output": "tanh", "bias": False, "amplitude": (1.7, 0.8), "slope": (0.6, 2.0)},
    {"hidden": "logistic", "output": "logistic", "init": "normal"},
    {"hidden": "logistic", "amplitude": (0.5, 0.7), "slope": (3.0, 0.4)},
]
X, TARGET = np.array([0.3, -0.7, 0.5]), np.array([0.6, -0.2])


def gradient(net, step=1e-6):
    """Of half the squared error, by central differences."""
    probe, slopes = tt.FloatNet(**net.spec.arguments()), [np.zeros_like(w) for w in net.weights]
    for layer, matrix in enumerate(slopes):
        for place in np.ndindex(matrix.shape):
            for sign in (1, -1):
                moved = net.weights
                moved[layer][place] += sign * step
                probe.weights = moved
                matrix[place] += sign * np.sum((TARGET - probe.predict(X)) ** 2) / (4 * step)
    return slopes


@pytest.mark.parametrize("kind", KINDS)
def test_each_step_is_the_gradient_plus_momentum(kind):
    rate, momentum = (0.05, 0.02), (0.9, 0.4)
    net = tt.FloatNet(3, 4, 2, rate=rate, momentum=momentum, **kind)
    changes = [0, 0]
    for _ in range(3):
        before, slopes = net.weights, gradient(net)
        net.learn(X, TARGET)
        for i in range(2):
            changes[i] = -rate[i] * slopes[i] + momentum[i] * changes[i]
            assert np.abs(changes[i]).max() > 1e-5
            assert net.weights[i] - before[i] == pytest.approx(changes[i], abs=1e-10)


def test_the_first_papers_net():
    net = tt.FloatNet(3, 5, 1, output="tanh", bias=False, amplitude=(1.5, 0.9), slope=(2, 0.7))
    w1, w2 = net.weights
    assert net.predict(X) == pytest.approx(0.9 * np.tanh(0.7 * w2 @ (1.5 * np.tanh(2 * w1 @ X))))


def test_the_second_papers_net():
    net = tt.FloatNet(3, 200, 2, "logistic", "logistic", bias=False, init="normal")
    w1, w2 = net.weights
    assert w2.mean() == pytest.approx(0.5, abs=0.02)
    net.weights = w1, w2 - 0.5
    assert net.predict(X) == pytest.approx(
        1 / (1 + np.exp((0.5 - w2) @ (1 / (1 + np.exp(-w1 @ X)))))
    )
