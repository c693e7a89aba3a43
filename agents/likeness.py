"""Picking agents by their opinions, in compiled code, without going through them all."""

import math
from typing import Any

import numpy as np

from swaynet.agents.individual import NEAREST
from swaynet.engine.edges import Index
from swaynet.engine.streams import draw, uniform

_TRIES = 32  # At picking anyone, before all are gone through.


def choose_alike(
    frame: Any, own_slot: Index, homophily: float, chosen: np.ndarray, waits: np.ndarray
) -> None:
    """Write the others with the shortest random waits, each wait over her likeness.

    Going outward by rank, likeness only falls. So the chance that the last one seen had of beating
    the longest wait so far bounds that of all the rest, and most can be skipped.
    """
    opinions, ranked, last = frame.opinions, frame.ranked, len(waits) - 1
    if frame.ranked_at[0] != frame.step or frame.moves_in_place:
        _rank_agents(frame)
    own, low, high = opinions[own_slot], 0, len(ranked)
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if opinions[ranked[middle]] < own else (low, middle)
    for k in range(len(waits)):
        waits[k] = np.inf
    for way in (1, -1):
        rank, bound = low - (way < 0), np.inf
        while last >= 0 and 0 <= rank < len(ranked):
            slot = ranked[rank]
            if slot != own_slot:
                distance = max(abs(opinions[slot] - own), NEAREST) ** homophily
                wait = -math.log1p(math.expm1(-bound) * _level(frame)) * distance  # Below it.
                if wait < waits[last]:
                    _insert(slot, wait, chosen, waits)
                bound = waits[last] / distance
            rank += way * (1 + int(min(-math.log(_level(frame)) / bound, len(ranked))))


def _insert(slot: Index, wait: float, chosen: np.ndarray, waits: np.ndarray) -> None:
    k = len(waits) - 1
    while k > 0 and waits[k - 1] > wait:
        chosen[k], waits[k] = chosen[k - 1], waits[k - 1]
        k -= 1
    chosen[k], waits[k] = slot, wait


def _rank_agents(frame: Any) -> None:
    """Sort the agents by opinion, and then by slot: at once if few have changed places."""
    opinions, ranked, n_left = frame.opinions, frame.ranked, 16 * len(frame.ranked)
    for rank in range(1, len(ranked)):
        slot, k = ranked[rank], rank
        while k and (opinions[ranked[k - 1]], ranked[k - 1]) > (opinions[slot], slot):
            ranked[k], k = ranked[k - 1], k - 1
        ranked[k], n_left = slot, n_left - (rank - k)
        if n_left < 0:
            ranked[:] = frame.members[np.argsort(opinions[frame.members], kind="mergesort")]
            break
    frame.ranked_at[0] = frame.step


def choose_like_minded(frame: Any, own_slot: Index) -> Index:
    """Return the slot of another with just her opinion, at random; her own if there is none."""
    opinions, members, own = frame.opinions, frame.members, frame.opinions[own_slot]
    if frame.keeps_groups:
        groups, state = frame.groups, np.int64(own)
        size = groups.sizes[state]
        if size == 1:
            return own_slot
        place = groups.starts[state] + int(_level(frame) * (size - 1))
        return np.uint64(groups.slots[place + (place >= groups.places[own_slot])])
    for _ in range(_TRIES):
        slot = np.uint64(members[int(_level(frame) * len(members))])
        if opinions[slot] == own and slot != own_slot:
            return slot
    chosen, n_found = own_slot, 0
    for member in members:
        if opinions[member] == own and member != own_slot:
            n_found += 1
            chosen = np.uint64(member) if _level(frame) * n_found < 1 else chosen
    return chosen


def group_agents(frame: Any) -> None:
    """List the agents state by state, with room in each group for as many again."""
    groups = frame.groups
    for state in range(len(groups.sizes)):
        groups.sizes[state] = 0
    for slot in frame.members:
        groups.sizes[np.int64(frame.opinions[slot])] += 1
    for state in range(len(groups.sizes)):
        groups.starts[state + 1] = groups.starts[state] + 2 * groups.sizes[state] + 8
        groups.sizes[state] = 0
    for slot in frame.members:
        _join(groups, slot, np.int64(frame.opinions[slot]))


def regroup(frame: Any, slot: Index, old: float) -> None:
    """Move an agent to the group of her new state."""
    groups, left, state = frame.groups, np.int64(old), np.int64(frame.opinions[slot])
    if groups.starts[state] + groups.sizes[state] == groups.starts[state + 1]:
        group_agents(frame)
    elif state != left:
        groups.sizes[left] -= 1
        moved = groups.slots[groups.starts[left] + groups.sizes[left]]
        groups.slots[groups.places[slot]], groups.places[moved] = moved, groups.places[slot]
        _join(groups, slot, state)


def ignore(frame: Any, slot: Index = 0, old: Any = 0.0) -> None:
    """Stand in for `group_agents` and `regroup` where no groups are kept."""


def _join(groups: Any, slot: Index, state: Index) -> None:
    groups.places[slot] = place = groups.starts[state] + groups.sizes[state]
    groups.slots[place] = slot
    groups.sizes[state] += 1


def _level(frame: Any) -> float:
    return uniform(draw(frame.cursor))
