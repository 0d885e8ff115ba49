"""Games in which every agent knows the state. Their bounds replace the first bounds of that state."""

from planner.search.calling import routine
from planner.search.history.beliefs import intern_belief
from planner.search.history.games import link_games, need_draft
from planner.search.history.store import BELIEFS, ENTRIES, LINKS, NONE, SLOTS, Store, need, put


@routine
def corner_node(store: Store, h: int, state: int) -> int:
    agents, pools = len(store.tables.action_counts), store.pools
    need(pools[ENTRIES], 1)
    need(pools[BELIEFS], 1)
    need(pools[SLOTS], 1)
    need_draft(store, 1, agents)
    put(store.entries[pools[ENTRIES].used], 1.0, state, 0)
    put(store.draft_cells[0], 1.0, intern_belief(store, h, 1, 1.0), 0)
    for agent in range(agents):
        store.draft_members[agent], store.draft_types[agent].agent, store.draft_types[agent].history = agent, agent, 0
    link_games(store, h, 1, agents, False)
    pools[LINKS].used -= 1
    return store.links[pools[LINKS].used].target


@routine
def copy_bounds(store: Store, root: int, state: int) -> None:
    """Each joint action is bounded by every node on the way to it."""
    values = store.action_values[store.games[store.nodes[root].game].step, state]
    for joint in range(len(values)):
        number = root
        while True:
            node = store.nodes[number]
            values[joint] = min(values[joint], node.upper)
            if node.children == NONE:
                break
            number = node.children + store.tables.own_actions[joint, node.depth]
