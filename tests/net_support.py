"""What the tests of the net share."""

import trimtab as tt


def random_net(random, driven):
    """Any arguments. A driven net starts at its limits, and learns fast enough to stay there."""
    net = tt.Net(
        int(random.integers(1, 14)),
        int(random.integers(1, 7)),
        int(random.integers(1, 4)),
        hidden=random.choice(["tanh", "logistic"]).item(),
        output=random.choice(["tanh", "logistic", "linear"]).item(),
        rate=10 ** random.uniform(*((0, 2) if driven else (-4, 0)), 2),
        momentum=random.choice([0, 0.3, 0.5, 0.875, 0.9, 0.96875, 0.999], 2),
        amplitude=random.choice([1, 1, 0.7, 1.6], 2),
        slope=random.choice([1, 0.6, 2], 2),
        bias=bool(random.random() < 0.8),
        limit=random.choice([1, 2, 4, 8], 2),
    )
    if driven:
        net.state = random.choice([-(2**30), -(2**30), 2**30 - 1, 0], len(net.state))
    return net
