"""Fire fighting: each step, every fighter goes to one house in a row and then sees flames there or not.

Where a fighter stands is its last action, so the state is the houses' fire levels alone. The
team loses the expected sum of the levels after each step.
"""

import numpy as np
from scipy.sparse import csr_array

from instances.arrays import Floats, Ints
from instances.domains.tables import alike_agents, joint_names, joint_rows, require_entries
from instances.models.decpomdp import ActionSignals, DecPOMDP

# The chance of seeing flames at fire level 0, 1, and 2 or more.
_FLAMES = np.array([0.2, 0.5, 0.8])


def fire_fighting(horizon: int, agents: int, houses: int, levels: int) -> DecPOMDP:
    require_entries(levels**houses * houses**agents * max(2**agents, houses))
    fires = np.indices((levels,) * houses).reshape(houses, -1).T
    places = np.indices((houses,) * agents).reshape(agents, -1).T
    transition = _spread(fires, (places[:, :, None] == np.arange(houses)).sum(axis=1), levels)
    flames = _FLAMES[fires.clip(max=2)]
    seen = joint_rows([np.stack([flames[:, own], 1 - flames[:, own]], axis=-1) for own in places.T])
    reward = -(transition @ fires.sum(axis=1)).reshape(len(fires), -1)
    return DecPOMDP(
        stated_horizon=horizon,
        agents=alike_agents("fighter", agents, [f"house{h}" for h in range(houses)], ["flames", "no-flames"]),
        states=joint_names([f"f{level}" for level in range(levels)], houses),
        initial=np.full(len(fires), 1 / len(fires)),
        transitions=(transition,),
        signals=(ActionSignals(csr_array(seen.reshape(transition.shape[0], -1)), reward),),
    )


def _spread(fires: Ints, fighters: Ints, levels: int) -> csr_array:
    """Houses change independently, so each splits every partial outcome in at most two."""
    burning = np.pad(fires > 0, ((0, 0), (1, 1)))
    exposed = burning[:, :-2] | burning[:, 2:]
    rows = np.arange(len(fires) * len(fighters))
    outcomes, chances = np.zeros_like(rows), np.ones(len(rows))
    for house in range(fires.shape[1]):
        state, action = np.divmod(rows, len(fighters))
        level = fires[state, house]
        changed, chance = _change(level, fighters[action, house], exposed[state, house], levels)
        require_entries(len(rows) + int(np.count_nonzero(chance % 1)))
        chances = np.concatenate([chances * chance, chances * (1 - chance)])
        outcomes = np.concatenate([outcomes * levels + changed, outcomes * levels + level])
        possible = chances > 0
        rows, outcomes, chances = np.tile(rows, 2)[possible], outcomes[possible], chances[possible]
    return csr_array((chances, (rows, outcomes)), shape=(len(fires) * len(fighters), len(fires)))


def _change(level: Ints, fighters: Ints, exposed: Ints, levels: int) -> tuple[Ints, Floats]:
    """The level that a house may change to, and the chance that it does.

    Left alone, a fire grows, and more surely beside a burning house, which can also start one.
    One fighter lowers it, less surely beside a burning house. Two put it out.
    """
    crews = [fighters == 0, fighters == 1]
    changed = np.select(crews, [level + 1, level - 1], 0).clip(0, levels - 1)
    chance = np.select(crews, [np.where(exposed, 0.8, 0.4 * (level > 0)), np.where(exposed, 0.6, 1.0)], 1.0)
    return changed, np.where(changed == level, 1.0, chance)
