"""One EM iteration beside hmmlearn's, on 4 states, 6 observations and 100,000 episodes of 10 steps."""

import time
from collections.abc import Callable

import numpy as np
from hmmlearn.hmm import CategoricalHMM
from tabulate import tabulate

from estimation.chain import ChainShape
from estimation.likelihood import expected_counts
from estimation.sequences import Sequences, Steps
from instances.arrays import Floats, Ints

SHAPE, HORIZON, EPISODES = ChainShape(4, 6), 10, 100_000


def sampled(theta: Floats, rng: np.random.Generator) -> Ints:
    initial, (transition,), (emission,) = SHAPE.split(theta)
    seen, states = np.empty((EPISODES, HORIZON), dtype=np.int64), rng.choice(SHAPE.states, EPISODES, p=initial)
    for step in range(HORIZON):
        seen[:, step] = rng.multinomial(1, emission[states]).argmax(axis=1)
        states = rng.multinomial(1, transition[states]).argmax(axis=1)
    return seen


def peer_iteration(seen: Ints, start: Floats, implementation: str) -> tuple[float, Floats]:
    peer = CategoricalHMM(SHAPE.states, n_features=6, n_iter=1, init_params="", implementation=implementation)
    peer.startprob_, (peer.transmat_,), (peer.emissionprob_,) = SHAPE.split(start.copy())
    peer.fit(seen.reshape(-1, 1), np.full(EPISODES, HORIZON))
    return peer.monitor_.history[0], np.concatenate([peer.startprob_, peer.transmat_, peer.emissionprob_], axis=None)


def own_iteration(data: Sequences, start: Floats) -> tuple[float, Floats]:
    value, counts = expected_counts(data, start)
    return value, SHAPE.normalised(counts)


def fastest(iteration: Callable[[], tuple[float, Floats]], repeats: int) -> tuple[float, float, Floats]:
    seconds = []
    for _ in range(repeats):
        started = time.perf_counter()
        value, theta = iteration()
        seconds.append(time.perf_counter() - started)
    return min(seconds), value, theta


def main() -> None:
    rng = np.random.default_rng(0)
    seen, start = sampled(SHAPE.random(rng), rng), SHAPE.random(rng)
    steps = Steps.driven(SHAPE, seen, np.zeros_like(seen))
    data = Sequences.of(SHAPE, steps)
    results = {
        "hmmlearn, scaling": fastest(lambda: peer_iteration(seen, start, "scaling"), 2),
        "hmmlearn, log": fastest(lambda: peer_iteration(seen, start, "log"), 1),
        "decplan": fastest(lambda: own_iteration(data, start), 5),
        "decplan, deduplicating too": fastest(lambda: own_iteration(Sequences.of(SHAPE, steps), start), 5),
    }
    peer_seconds, peer_value, peer_theta = min(list(results.values())[:2], key=lambda result: result[0])
    rows = [
        (name, seconds, peer_seconds / seconds, abs(value / peer_value - 1), np.abs(theta - peer_theta).max())
        for name, (seconds, value, theta) in results.items()
    ]
    headers = ("EM iteration", "Seconds", "Speed-up", "Log-likelihood, relative difference", "New tables, difference")
    print(tabulate(rows, headers, "github", floatfmt=("", ".3g", ".1f", ".1e", ".1e")))


if __name__ == "__main__":
    main()
