import pytest

from planner.evaluation.forward import process_value
from planner.policies.graph import compacted
from planner.reductions.joint import joint_process
from tests.support.oracle import enumerated_value, random_graphs, random_model

SIZES = [((3,), (2,)), ((2, 3), (3, 2)), ((2, 1, 2), (1, 2, 2))]


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize(("actions", "observations"), SIZES)
def test_value_matches_enumeration(seed, actions, observations):
    model = random_model(seed, actions, observations, horizon=1 + seed % 4, discount=0.9)
    graphs = random_graphs(model, seed)
    expected = pytest.approx(enumerated_value(model, graphs), abs=1e-12)
    assert process_value(joint_process(model), graphs) == expected
    assert process_value(joint_process(model), tuple(map(compacted, graphs))) == expected
