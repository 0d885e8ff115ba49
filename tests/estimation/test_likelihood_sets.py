import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize

from estimation.chain import ChainShape
from estimation.cone import ConeProgram
from estimation.evidence import Evidence
from estimation.likelihood import log_likelihood
from estimation.mle import em_step_program, maximum_likelihood
from estimation.sequences import Sequences, Steps
from estimation.sequential import SequentialFit
from estimation.tally import ConeTally
from estimation.thresholds import Threshold
from instances import InputError

BINARY = ChainShape(2, 2, (1, 3))


def sample(shape, theta, rng, episodes, horizon=3):
    """The last input is never played."""
    initial, transition, emission = shape.split(theta)

    def draw(rows):
        return (rows.cumsum(axis=1)[:, :-1] < rng.random((episodes, 1))).sum(axis=1)

    inputs = rng.integers(shape.transitions[1] - 1, size=(episodes, horizon))
    seen, states = np.empty_like(inputs), draw(np.tile(initial, (episodes, 1)))
    for h in range(horizon):
        seen[:, h], states = draw(emission[0, states]), draw(transition[0, inputs[:, h], states])
    return Steps.driven(shape, seen, inputs)


def confidence_set(seed, episodes, shape=BINARY, **options):
    rng = np.random.default_rng(seed)
    fit = SequentialFit(shape, 0.05, rng, **options)
    fit.observe(sample(shape, shape.random(rng, 0.5), rng, episodes))
    return fit.confidence_set()


def test_a_visible_chain_is_fitted_exactly_by_one_program():
    shape, rng = ChainShape(3, 3, (1, 3), visible=True), np.random.default_rng(0)
    steps = sample(shape, shape.random(rng), rng, 500)
    data = Sequences.of(shape, steps)
    fit = maximum_likelihood(data, rng)
    counts = np.zeros((3, 3, 3))
    np.add.at(counts, (steps.moves[:, 1:], steps.observations[:, :-1], steps.observations[:, 1:]), 1)
    frequencies = counts[:2] / counts[:2].sum(axis=2, keepdims=True)
    assert fit.exact and fit.cones.solved == 1
    assert shape.split(fit.theta).transition[0, :2] == pytest.approx(frequencies, abs=1e-4)
    program = em_step_program(data, shape.random(rng))
    program.problem.solve()
    assert shape.split(program.theta.value).transition[0, :2] == pytest.approx(frequencies, abs=1e-3)


@pytest.mark.parametrize("alpha", [None, 0.8])
def test_the_fit_matches_a_general_optimiser_and_reports_unvisited_rows(alpha):
    rng = np.random.default_rng(1)
    data = Sequences.of(BINARY, sample(BINARY, BINARY.random(rng, 0.3), rng, 3000))
    fit = maximum_likelihood(data, rng, alpha)

    def theta(first):
        return np.stack([first, 1 - first], axis=1).ravel()

    revealing = [{"type": "ineq", "fun": lambda x: BINARY.alpha(theta(x)) - alpha}] if alpha else []
    rivals = [
        minimize(
            lambda x: -log_likelihood(data, theta(x)) / 3000,
            BINARY.random(rng, alpha)[::2],
            bounds=[(1e-6, 1 - 1e-6)] * 9,
            constraints=revealing,
            method="SLSQP",
            tol=1e-12,
        )
        for _ in range(4)
    ]
    assert fit.log_likelihood == pytest.approx(-3000 * min(rival.fun for rival in rivals), abs=0.05)
    assert not fit.exact and BINARY.alpha(fit.theta) >= (alpha or 0)
    assert BINARY.split(fit.unvisited).transition[0].all(axis=(1, 2)).tolist() == [False, False, True]
    assert np.all(BINARY.split(fit.theta).transition[0, 2] == 0.5)


@settings(max_examples=15)
@given(st.integers(0, 999), st.sampled_from([1, 30, 20_000]), st.sampled_from([BINARY, ChainShape(3, 4, (1, 3))]))
def test_the_dual_the_cone_program_and_the_constraints_agree_and_stay_inside(seed, episodes, shape):
    members = confidence_set(seed, episodes, shape)
    direction = np.random.default_rng(seed).normal(size=shape.size)
    by_dual = members.furthest(members.centre[None], direction[None], reach=0)[0]
    by_cone = members.furthest_by_cone(members.centre, direction, ConeTally())
    theta = cp.Variable(shape.size)
    best = cp.Problem(cp.Maximize(direction @ theta), members.constraints(theta)).solve(cp.CLARABEL)
    assert members.contains(by_dual) and members.contains(by_cone)
    assert shape.row_sums(by_dual) == pytest.approx(1)
    assert [direction @ by_dual, direction @ by_cone] == pytest.approx([best, best], abs=5e-3)


def test_revealing_sets_hold_only_revealing_models():
    members = confidence_set(0, 40, alpha=0.5)
    blur = -BINARY.labelling * np.sign(np.linalg.det(BINARY.split(members.centre).emission[0]))
    by_cone = members.furthest_by_cone(members.centre, blur, ConeTally())
    assert BINARY.alpha(by_cone) == pytest.approx(0.5, abs=0.01) and members.contains(by_cone)
    assert members.contains(members.furthest(members.centre[None], blur[None])[0])


def test_a_failing_or_wrong_solver_never_yields_an_outsider(monkeypatch):
    members, tally, direction = confidence_set(0, 5000), ConeTally(), np.arange(BINARY.size) % 2.0
    monkeypatch.setattr(ConeProgram, "_status", lambda *_: cp.OPTIMAL_INACCURATE)
    assert members.furthest_by_cone(members.centre, direction, tally) is None
    assert tally == ConeTally(solved=1, retried=1, failed=1)
    monkeypatch.setattr(ConeProgram, "solve", lambda *_: BINARY.normalised(direction + 1e-9))
    found = members.furthest_by_cone(members.centre, direction, tally)
    assert found is None or members.contains(found)


def test_the_anytime_set_covers_throughout_and_a_small_radius_does_not():
    def covered(seed, **options):
        rng = np.random.default_rng(seed)
        truth, fit = BINARY.random(rng, 0.5), SequentialFit(BINARY, 0.1, rng, **options)
        for episodes in (3, 10, 100, 1000):
            fit.observe(sample(BINARY, truth, rng, episodes))
            if not fit.confidence_set().contains(truth):
                return False
        return True

    assert sum(map(covered, range(60))) >= 54
    assert sum(covered(seed, beta=2.0) for seed in range(20)) < 10
    members = confidence_set(0, 5000)
    assert members.beta < 60 and not members.contains(BINARY.random(np.random.default_rng(5)))


def evidence_of(truth, batches, scorers):
    """Each batch is scored by its own parameters."""
    data = Sequences.empty(BINARY)
    evidence = Evidence(data)
    for steps, theta in zip(batches, scorers, strict=True):
        data = data.extended(steps)
        evidence.add(data, log_likelihood(Sequences.of(BINARY, steps), theta))
    return evidence.confidence_set(truth, log_likelihood(data, truth), 0.05, None)


@pytest.mark.parametrize("seed", range(5))
def test_poor_early_scores_are_forgotten_unless_their_episodes_are_needed(seed):
    rng = np.random.default_rng(seed)
    truth, poor = BINARY.random(rng, 0.5), BINARY.random(rng, 0.5)
    early, late = sample(BINARY, truth, rng, 500), sample(BINARY, truth, rng, 5000)
    members = evidence_of(truth, [early, late], [poor, truth])
    assert members.data.episodes == 5000
    assert members.beta == pytest.approx(np.log(64 / 0.05))
    only_first_input = Steps(*(array[(late.moves == 0).all(axis=1)] for array in late))
    members = evidence_of(truth, [early, only_first_input], [poor, truth])
    assert members.data.episodes == 500 + len(only_first_input.moves)
    assert members.beta > 20


def test_thresholds():
    sizes = {"horizon": 3, "actions": 2, "episodes": 100_000, "delta": 0.05 / 3}
    shape = ChainShape(2, 2, (1, 4))
    published = 9 * (4 * 4 + 4) * np.log(100_000 * 24) + np.log(100_000 * 3 / 0.05)
    radii = [Threshold.parse(text).beta(shape, **sizes) for text in (" Anytime", "paper", "paper:0.5", "12", 3.5)]
    assert radii == [None, pytest.approx(published), pytest.approx(published / 2), 12, 3.5]
    for text in ("chi2", "-1", "paper:", "nan", "inf"):
        with pytest.raises(InputError, match="threshold"):
            Threshold.parse(text)
