"""Small files that declare huge things are refused before the memory is asked for."""

import gzip
import json
import tracemalloc

import pytest

import instances
import planner
from instances import files
from tests.support.models import SAMPLES

ENTRIES = "\nT: * identity\nO: * uniform\n"


def sample(name, **changes):
    return json.dumps(json.loads((SAMPLES / name).read_text()) | changes)


def wide_policy():
    names = list(map(str, range(3000)))
    agent = {"name": "a", "actions": names, "observations": names, "steps": [[{"*": "0"}]] * 3}
    return sample("policy.json", agents=[agent])


OVERSIZED = {
    "states.pomdp": "states: 99999999999\nactions: 2\nobservations: 2" + ENTRIES,
    "pairs.pomdp": "states: 1000000\nactions: 1000000\nobservations: 2" + ENTRIES,
    "dense.pomdp": "states: 100000\nactions: 2\nobservations: 2\nT: * uniform\nO: * uniform",
    "emissions.pomdp": "states: 1000\nactions: 2\nobservations: 1000000" + ENTRIES,
    "outcomes.pomdp": "states: 400\nactions: 1\nobservations: 400\nT: * uniform\nO: * uniform\nR: * : * : 0 : * 1",
    "horizon.pomdp": "horizon: 99999999\nstates: 2\nactions: 2\nobservations: 2" + ENTRIES,
    "agents.dpomdp": "agents: 1000000000\nstates: 2\nactions: 2\nobservations: 2" + ENTRIES,
    "joint.dpomdp": "agents: 30\nstates: 2\nactions:" + "\n9" * 30 + "\nobservations:" + "\n1" * 30 + ENTRIES,
    "wildcards.dpomdp": "agents: 2\nstates: 1\nactions:\n2\n99999\nobservations:\n2\n99999\nR: 0 * : 0 : 0 : 0 * : 1",
    "states.json": sample("decpomdp-act-first.json", states=10**12),
    "joint.json": sample("decpomdp-act-first.json", agents=[{"actions": 9999, "observations": 1}] * 30),
    "horizon.json": sample("factored.json", horizon=10**30),
    "capacity.json": sample("knapsack.json", budgets=[{"capacity": 10**5, "cost": [[[1], [1]]]}]),
    "budgets.json": sample("knapsack.json", budgets=[{"capacity": 3000, "cost": [[[1], [1]]]}] * 100),
    "policy.json": wide_policy(),
}


@pytest.mark.parametrize("name", OVERSIZED)
def test_refused_before_allocating(tmp_path, name):
    (tmp_path / name).write_text(OVERSIZED[name])
    load = planner.load_policy if name == "policy.json" else instances.load
    tracemalloc.start()
    try:
        with pytest.raises(instances.TooLargeError, match="past the limit"):
            load(tmp_path / name)
        assert tracemalloc.get_traced_memory()[1] < 50e6
    finally:
        tracemalloc.stop()


def test_file_size_counts_after_unpacking(tmp_path):
    (tmp_path / "large.pomdp").write_bytes(b" " * 1001)
    (tmp_path / "large.pomdp.gz").write_bytes(gzip.compress(b" " * 1001))
    for path in tmp_path.iterdir():
        with pytest.raises(instances.TooLargeError, match="bytes in"):
            files.read_bytes(path, limit=1000)
