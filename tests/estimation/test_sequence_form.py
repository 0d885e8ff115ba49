import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from estimation import PrefixTree, SequenceFormSet


def random_tree(rng, episodes, horizon):
    inputs = rng.integers(2, size=(episodes, horizon))
    observations = rng.choice(3, p=[0.7, 0.25, 0.05], size=(episodes, horizon))
    lengths = np.minimum(rng.integers(0, 2 * horizon, size=episodes) + (np.arange(episodes) == 0), horizon)
    return PrefixTree.of(inputs, observations, lengths), inputs, observations, lengths


@given(st.integers(0, 10_000), st.sampled_from([1, 5, 40, 1000]), st.integers(1, 3), st.sampled_from([0.5, 5, 60]))
@settings(max_examples=40)
def test_the_bound_is_the_cone_programs_optimum(seed, episodes, horizon, slack):
    rng = np.random.default_rng(seed)
    tree = random_tree(rng, episodes, horizon)[0]
    forms = SequenceFormSet(tree, tree.best_log_likelihood - slack)
    costs = rng.random(len(tree.through)) * (rng.random(len(tree.through)) < 0.6)
    form = cp.Variable(len(costs))
    exact = cp.Problem(cp.Minimize(costs @ form), forms.constraints(form)).solve(solver=cp.CLARABEL)
    assert exact - 2e-3 <= forms.least(costs) <= exact + 1e-5


def test_membership():
    tree = PrefixTree.of(np.zeros((10, 1), dtype=int), np.array([[0]] * 8 + [[1]] * 2), np.ones(10, dtype=int))
    forms = SequenceFormSet(tree, tree.best_log_likelihood - 1)
    assert tree.best_log_likelihood == pytest.approx(8 * np.log(0.8) + 2 * np.log(0.2))
    assert forms.contains(np.array([1, 0.7, 0.3]))
    assert not any(forms.contains(np.array(form)) for form in ([1, 0.3, 0.7], [1, 0.9, 0.3], [2, 1.6, 0.4], [1, 1, 0]))


@given(st.integers(0, 1000))
def test_the_counting_score_is_that_of_predicting_one_step_at_a_time(seed):
    tree, inputs, observations, lengths = random_tree(np.random.default_rng(seed), 30, 3)
    counts, score = {}, 0.0
    for played, seen, length in zip(inputs, observations, lengths, strict=True):
        for step in range(length):
            row = counts.setdefault((*played[: step + 1], *seen[:step]), np.full(3, 1 / 3))
            score += np.log(row[seen[step]] / row.sum())
            row[seen[step]] += 1
    assert tree.counting_score(np.log([3, 3, 3])) == pytest.approx(score)
