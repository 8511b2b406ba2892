import numpy as np
import pytest

import trimtab as tt
from trimtab.bench.policy import in_gymnasium
from trimtab.loop import from_dict
from trimtab.plants.examples import example
from trimtab.policy import train
from trimtab.policy.batch import Batch
from trimtab.policy.black_box import Dithered
from trimtab.policy.course import Course
from trimtab.policy.model import fit_model
from trimtab.sim.rig import Rig

gymnasium = pytest.importorskip("gymnasium")


class Slider(gymnasium.Env):
    """Two unbounded positions, and two actions that move them. The reward is best at (0.5, 0)."""

    action_space = gymnasium.spaces.Box(-1, 1, (2,))
    observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (2,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = self.np_random.uniform(-1, 1, 2)
        return self.place.copy(), {}

    def step(self, action):
        assert self.action_space.contains(action)
        self.place += 0.2 * action
        return self.place.copy(), 1 - np.square(self.place - [0.5, 0]).sum(), False, False, {}


gymnasium.register("Slider-v0", Slider, max_episode_steps=30)


def pumping(loop):
    """Pushes the mountain car the way that it is going."""
    policy = tt.Controller(loop)
    first, second = (np.zeros_like(layer) for layer in policy.weights)
    first[0, 1], second[0, 0] = 8, 8
    policy.weights = first, second
    return policy


def test_a_run_gives_gymnasiums_own_return_though_episodes_end_early():
    model = "gym:MountainCarContinuous-v0"
    loop = example(model).replace(scenario={"score": 3})
    run = tt.simulate(loop, pumping(loop))
    expected, successes = in_gymnasium(pumping(loop), model, 3)
    assert successes == 3 and run.ticks < 999 < run.pid.ticks
    assert run.summary()["return"] == pytest.approx(expected, abs=1e-4)
    assert run.comparison.costs["float"] == pytest.approx(-expected, abs=0.5)
    assert run.record().replay().mismatches == 0


@pytest.mark.slow
def test_an_unknown_environment_is_learned_through_a_model_of_it():
    loop = example("gym:Slider-v0")
    assert len(loop.commands) == 2 and all(2 < state.half < 10 for state in loop.states)
    training = train(loop, effort=0.03)
    run = tt.simulate(training.loop, training.controller())
    assert -run.costs.mean() > 27 and -run.pid.cost < 10


def test_the_mountain_car_is_learned_on_the_plant_itself():
    training = train(example("gym:MountainCarContinuous-v0"), effort=0.02)
    assert training.figures["policy"] < -85


@pytest.mark.parametrize(
    ("model", "message"),
    [("gym:CartPole-v1", "actions .* a Box"), ("gym:Pendullum-v1", "Did you mean")],
)
def test_an_unfit_environment_is_explained(model, message):
    with pytest.raises(tt.Error, match=message):
        example(model)


def test_a_loop_must_have_the_environments_signals():
    loop = example("pendulum").replace(plant={"model": "gym:Pendulum-v1"}, policy={"spread": ()})
    with pytest.raises(tt.Error, match=r"3 \[\[states\]\]"):
        train(loop)


def test_a_module_is_found_in_the_current_folder_and_beside_the_loop(tmp_path, monkeypatch):
    for name in "here", "beside":
        (tmp_path / name).mkdir()
        (tmp_path / name / f"envs_{name}.py").write_text(
            "import gymnasium\n"
            f"gymnasium.register('{name}-v0', gymnasium.spec('Slider-v0').entry_point)\n"
        )
    (tmp_path / "here" / "envs_broken.py").write_text("1 / 0")
    monkeypatch.chdir(tmp_path / "here")
    values = example("gym:envs_here:here-v0").model_dump(exclude_unset=True)
    values["plant"] = {"model": "gym:envs_beside:beside-v0"}
    assert len(Rig(from_dict(values, tmp_path / "beside" / "loop.toml")).read()) == 2
    with pytest.raises(tt.Error, match="ZeroDivisionError"):
        example("gym:envs_broken:here-v0")


def test_a_model_turns_a_sine_and_a_cosine_together():
    course = Course(example("gym:Pendulum-v1").replace(policy={"episode": 2, "effort": 0.1}), 0)
    idle = tt.Controller(course.loop)
    seen = [course.batch.run(Dithered(idle, course, 1), course.draw(1)) for _ in range(20)]
    model = Batch(course.loop, course.batch.seeds[:5], fit_model(course, seen, 0.01))
    states = [batch.run(idle, np.arange(5)).truth for batch in (model, course.batch)]
    assert states[0] == pytest.approx(states[1], abs=0.02)
