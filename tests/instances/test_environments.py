import dataclasses

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import issparse

from instances.environments.sampling import Sampler
from instances.environments.shape import shape_of
from instances.environments.simulators import environment
from instances.errors import InputError
from tests.support.oracle import random_model, random_rows
from tests.support.teams import SHAPES, random_knapsack, random_team

BUILDERS = [
    lambda seed: random_model(seed, order="observe"),
    lambda seed: random_model(seed, order="act"),
    lambda seed: random_team(seed, SHAPES["ring"]),
    lambda seed: random_knapsack(seed, (2, 3)),
]


def probabilities(value, name=""):
    if dataclasses.is_dataclass(value):
        fields = dataclasses.fields(value)
        return [table for field in fields for table in probabilities(getattr(value, field.name), field.name)]
    if isinstance(value, tuple):
        return [table for entry in value for table in probabilities(entry, name)]
    if "reward" in name or not (issparse(value) or isinstance(value, np.ndarray)):
        return []
    return [(value.toarray() if issparse(value) else value).tolist()]


@pytest.mark.parametrize("build", BUILDERS)
@pytest.mark.parametrize("seeds", [(1, 2), (3, 6)])
def test_a_shape_says_nothing_about_the_true_probabilities(build, seeds):
    first, second = map(build, seeds)
    assert probabilities(first) != probabilities(second)
    assert probabilities(shape_of(first)) == probabilities(environment(second).shape)


@given(st.integers(0, 1000), st.integers(1, 40))
def test_draws_follow_their_row_and_never_take_an_impossible_column(seed, width):
    rng = np.random.default_rng(seed)
    table = random_rows(rng, 3, width, sparsity=0.5)
    drawn = Sampler.dense([np.ones((2, 1)), table]).draw(np.full(20_000, 3), rng)
    shares = np.bincount(drawn, minlength=width) / len(drawn)
    assert np.abs(shares - table[1]).max() < 0.02
    assert not shares[table[1] == 0].any()


@pytest.mark.parametrize("build", BUILDERS)
def test_misuse_is_refused(build):
    simulator = environment(build(1))
    zeros = np.zeros((4, len(simulator.shape.agents)), dtype=int)
    with pytest.raises(InputError, match="reset"):
        simulator.step(zeros)
    assert simulator.reset(4, np.random.default_rng(0)).shape == zeros.shape
    for actions in (zeros - 1, zeros + 2, zeros[:3], zeros + 0.5):
        with pytest.raises(InputError, match="action"):
            simulator.step(actions)
    for _ in range(simulator.shape.horizon):
        simulator.step(zeros)
    with pytest.raises(InputError, match="reset"):
        simulator.step(zeros)
