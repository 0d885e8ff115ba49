import numpy as np
import pytest

import instances
from planner.evaluation.forward import process_value
from planner.reductions.joint import joint_process
from planner.reductions.lumping import lumped
from tests.support.oracle import enumerated_value, random_graphs, random_model, random_rows


@pytest.mark.parametrize("seed", range(12))
def test_lumping_keeps_every_policy_value(seed):
    model = random_model(seed, (2, 3), (3, 2), states=4, horizon=1 + seed % 4, discount=0.8)
    graphs = random_graphs(model, seed)
    assert process_value(lumped(joint_process(model)), graphs) == pytest.approx(enumerated_value(model, graphs))


def test_copies_of_a_state_merge_and_unreachable_states_go():
    rng = np.random.default_rng(0)
    original = [0, 1, 0, 1, 1]
    shares = np.array([0.25, 0.5, 0.75, 0.5, 0.0])
    reward = rng.normal(size=(2, 2))[:, original]
    reward[:, 4] = 100
    model = instances.act_first(
        actions=[2],
        observations=[2],
        initial=shares / 2,
        transition=random_rows(rng, 2, 2, 2, sparsity=0)[:, original][:, :, original] * shares,
        emission=random_rows(rng, 2, 2, 2)[:, original],
        reward=reward,
        horizon=50,
    )
    process = lumped(joint_process(model))
    assert {len(step.reward) for step in process.steps} == {2}
    assert len(process.distinct_steps) <= 4
    graphs = random_graphs(model, 0)
    assert process_value(process, graphs) == pytest.approx(enumerated_value(model, graphs))
