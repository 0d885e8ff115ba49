import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import instances
import planner
from planner.evaluation import callables
from planner.policies.policy import Policy
from tests.support.oracle import dense_steps, random_graphs, random_model, random_rows
from tests.support.shared import close_to


def value_over_histories(model, functions, memory):
    """Walk the tree of joint histories, and ask the functions at each."""
    steps = list(dense_steps(model))

    def value(step, weights, histories):
        if step == model.horizon:
            return 0.0
        arrival, earned = steps[step]
        present, total = np.tensordot(weights, arrival, 1), 0.0
        for seen in np.ndindex(present.shape[1:]):
            mass = present[:, *seen]
            views = [
                (*past, o if step or model.observes_first else None) for past, o in zip(histories, seen, strict=True)
            ]
            rules = [
                f(step, view[-2 * memory - 1 :] if memory else view[-1])
                for f, view in zip(functions, views, strict=True)
            ]
            for action, own in enumerate(np.ndindex(model.action_counts)):
                share = mass * np.prod([rule[a] for rule, a in zip(rules, own, strict=True)])
                if share.any():
                    onward = np.outer(share, np.eye(model.joint_actions)[action]).ravel()
                    pasts = [(*view, a) for view, a in zip(views, own, strict=True)]
                    total += share @ earned[:, *seen, action] + value(step + 1, onward, pasts)
        return total

    return value(0, np.ones(1), [()] * len(functions))


def random_function(seed, actions):
    rng, answers = np.random.default_rng(seed), {}
    return lambda step, view: answers.setdefault((step, view), random_rows(rng, actions, sparsity=0.6))


@given(st.integers(0, 999), st.sampled_from([0, 1, 2, "full"]), st.sampled_from([((2, 2), (2, 2), 3), ((2,), (3,), 4)]))
def test_values_match_a_walk_over_histories(seed, memory, sizes):
    model = random_model(seed, *sizes[:2], states=2, horizon=sizes[2])
    functions = [random_function([seed, m], count) for m, count in enumerate(model.action_counts)]
    policy = planner.from_callables(model, functions, memory, indices=True)
    assert planner.evaluate(model, policy) == close_to(
        value_over_histories(model, functions, 9 if memory == "full" else memory)
    )


def test_the_published_three_step_dectiger_policy():
    def listen_twice(step, history):
        if step == 2 and history[2] == history[4]:
            return "open-right" if history[4] == "hear-left" else {"open-left": 1.0}
        return "listen"

    model = instances.load("dectiger", 3)
    policy = planner.from_callables(model, {"agent1": listen_twice, "agent0": listen_twice}, memory="full")
    assert planner.evaluate(model, policy) == close_to(5.1908125)


@pytest.mark.parametrize("name", ["machines", "inspection:battery=3,parts=2"])
def test_other_model_types_with_and_without_memory(name):
    model = instances.load(name, 3)
    graphs = random_graphs(model, 0, nodes=1)
    functions = [lambda step, view, graph=graph: graph[step].choice[0, np.ravel(view)[-1]] for graph in graphs]
    expected = close_to(planner.evaluate(model, Policy.of(model, graphs)))
    for memory in (0, 1, "full"):
        assert planner.evaluate(model, planner.from_callables(model, functions, memory, indices=True)) == expected


def test_histories_that_cannot_occur_are_not_asked():
    asked = []
    planner.from_callables(instances.load("recycling", 40), lambda _, view: asked.append(view) or "recharge", "full")
    assert (len(asked), asked[1]) == (80, (None, "recharge", "high"))


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ("lisen", "agent0 at step 0, given None: unknown action 'lisen'; did you mean 'listen'"),
        (3, "unknown action"),
        (None, "unknown action"),
        ([0.5, 0.5], "3 probabilities"),
        ([0.5, 0.6, -0.1], "0 or more"),
        ({"listen": 0.5}, "sum to 0.5"),
        ({"listen": float("nan")}, "sum to nan"),
    ],
)
def test_bad_answers_are_refused(answer, cause):
    with pytest.raises(instances.InputError, match=cause):
        planner.from_callables(instances.load("dectiger"), lambda *_: answer)


def test_too_few_callables_or_too_many_histories(monkeypatch):
    with pytest.raises(instances.InputError, match="each of the 2 agents"):
        planner.from_callables(instances.load("dectiger"), [lambda *_: 0])
    monkeypatch.setattr(callables, "MAX_CALLS", 100)
    with pytest.raises(instances.TooLargeError, match="less memory"):
        planner.from_callables(instances.load("dectiger", 99), lambda *_: 0, "full")
