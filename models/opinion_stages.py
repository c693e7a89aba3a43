"""The compiled stages of an opinion model's step. `OpinionDynamics` has their fields."""

from typing import Any

import numpy as np

from swaynet.agents.parameters import ROUNDING
from swaynet.agents.views import agent_in, begin_turn
from swaynet.engine.casts import Refusal, refuse
from swaynet.engine.edges import END, FIRST, UNEVEN
from swaynet.engine.product import multiply
from swaynet.engine.product_code import prefetch
from swaynet.engine.streams import Stream, branch, symmetric, uniform
from swaynet.equations import compiled, kernel, next_opinion, resistance, sensed_expectation

FARTHEST = 1 + 1000 * ROUNDING  # From 0, that an opinion may be.
_AHEAD = 8  # Turns, by which memory is asked for before it is read.
_TURNS = 2**41  # The branch of a step's stream that chooses whose turn it is.


def equation(frame: Any, low: int, high: int) -> None:
    """Propose by equation (1), with a sparse product for what everyone hears."""
    own, total, offset = frame.opinions[low:high], frame.totals[low:high], np.uint64(low)
    heard, expectation = frame.sums[0], frame.sums[1]
    attention, pull = frame.sums[2], frame.sums[3]
    if frame.has_plain_biases:  # Python has begun the sums.
        heard, expectation = frame.heard[low:], frame.expectations[low:]
        attention, pull = frame.plain_sums[0][low:], frame.plain_sums[1][low:]
    else:
        multiply(frame.product, low, frame.opinions, heard)
    if frame.is_biased:
        for i in range(0 if frame.has_plain_biases else len(own)):
            expectation[i] = sensed_expectation(heard[i], total[i], own[i])
            attention[i] = pull[i] = 0
        universal, bounds, listeners, sources = frame.audiences
        strengths, chunk = frame.strengths, low // frame.sums.shape[1]
        for source in universal:
            said = frame.said[source]
            for i in range(len(own)):
                weight = frame.weigh(own[i], expectation[i], said, strengths, offset + np.uint64(i))
                attention[i] += weight
                pull[i] += weight * said
        for pair in range(bounds[chunk], bounds[chunk + 1]):
            j, said = listeners[pair], frame.said[sources[pair]]
            weight = frame.weigh(own[j], expectation[j], said, strengths, offset + j)
            attention[j] += weight
            pull[j] += weight * said
    bias, bound = frame.subconscious_biases[low:high], frame.noise_bounds[low:high]
    out = frame.out[low:high]
    for i in range(len(own)):
        heeded, pulled = (attention[i], pull[i]) if frame.is_biased else (0.0, 0.0)
        out[i] = next_opinion(heard[i], total[i], bias[i], bound[i], heeded, pulled)
        if frame.is_noisy:
            out[i] += _noise(frame, bound[i], low + i)
        if frame.draws_noise:
            out[i] = _held(out[i])


def expect(frame: Any, low: int, high: int) -> None:
    """Work out what everyone hears, and her sensed expectation, by a sparse product."""
    heard, out = frame.heard[low:high], frame.expectations[low:high]
    own, total = frame.opinions[low:high], frame.totals[low:high]
    multiply(frame.product, low, frame.opinions, heard)
    for i in range(len(out)):
        out[i] = sensed_expectation(heard[i], total[i], own[i])


def propose(frame: Any, low: int, high: int) -> None:
    """Propose by the rule, all at once."""
    for slot in frame.visits[low:high]:
        frame.out[slot] = _proposal(frame, begin_turn(frame, slot, slot), slot)


def decide(frame: Any, low: int, high: int) -> None:
    """Ask hooks for the next opinions, all at once."""
    for slot in frame.visits[low:high]:
        frame.after[slot] = _checked(frame, slot, frame.hook(begin_turn(frame, slot, slot)))


def take_turns(frame: Any, low: int, high: int) -> None:
    """Update one agent after another, each with those whom she sways."""
    arrange(frame.key, frame.step, frame.is_shuffled, frame.members, frame.turns)
    swayed = frame.swayed
    for turn in range(high):
        if frame.is_far and turn + 2 * _AHEAD < high:
            _fetch(frame, frame.turns[turn + _AHEAD], frame.turns[turn + 2 * _AHEAD])
        agent, n_done = begin_turn(frame, frame.turns[turn], turn), np.uint64(0)
        if frame.sways:
            swayed.length[0] = 0
        opinion = _proposal(frame, agent, turn)
        while True:
            if frame.is_hooked:
                frame.proposals[agent._slot] = opinion
                opinion = _checked(frame, agent._slot, frame.answer(agent))
            frame.opinions[agent._slot] = opinion
            if not frame.sways or n_done == swayed.length[0]:
                break
            agent = agent_in(frame, swayed.slots[n_done])
            opinion = _checked(frame, agent._slot, swayed.opinions[n_done])
            n_done += np.uint64(1)


def check_room(frame: Any, low: int, high: int) -> None:
    """Refuse weights and parameters that hooks have set, if they can make alpha negative."""
    edges = frame.edges
    for slot in frame.members[low:high]:
        total = bound = 0.0
        if frame.follows_equation:
            bound = frame.noise_bounds[slot]
            for edge in range(edges.rows[slot, FIRST], edges.rows[slot, END]):
                total += edges.weights[edge]
        attention = frame.n_sources[slot] * frame.weigh_most(0.0, 0.0, 0.0, frame.strengths, slot)
        if resistance(total, bound, attention) < -ROUNDING:
            refuse(frame, slot, total)
            raise Refusal("<room>")


@compiled
def arrange(key: Stream, step: int, shuffled: bool, members: np.ndarray, out: np.ndarray) -> None:
    """Write whose turns make up a step: anyone's each time or, if ``shuffled``, everyone's once."""
    stream = branch(branch(key, step), _TURNS)
    if shuffled:
        for k in range(len(out)):
            other = np.uint32(uniform(branch(stream, k)) * (k + 1))
            out[k] = out[other]
            out[other] = members[k]
    else:
        for k in range(len(out)):
            out[k] = members[np.uint32(uniform(branch(stream, k)) * len(out))]


@kernel
def arrange_steps(key: Stream, start: int, shuffled: bool, members: Any, out: np.ndarray) -> None:
    """Write the turns of several steps."""
    for k in range(len(out)):
        arrange(key, start + k, shuffled, members, out[k])


def _proposal(frame: Any, agent: Any, turn: int) -> float:
    opinion = frame.hook(agent)
    if frame.checks_rule:
        _checked(frame, agent._slot, opinion, True)
    if not frame.is_exposed:
        return opinion
    noise = _noise(frame, frame.noise_bounds[agent._slot], turn) if frame.is_noisy else 0.0
    return _held(frame.expose(agent, opinion, noise))


@compiled
def _fetch(frame: Any, soon: int, later: int) -> None:
    """Ask for the memory that two agents will need on their turns."""
    edges, first = frame.edges, frame.edges.rows[soon, FIRST]
    prefetch(edges.rows, later)
    prefetch(frame.opinions, soon)
    prefetch(edges.speakers, first)
    prefetch(edges.speakers, edges.rows[soon, END])
    if frame.fetches_weights or edges.rows[soon, UNEVEN]:
        prefetch(edges.weights, first)
        prefetch(edges.weights, edges.rows[soon, END])
        prefetch(edges.mutual, first)


@compiled
def _noise(frame: Any, bound: float, turn: int) -> float:
    if frame.draws_noise and not np.isnan(frame.drawn[turn]):
        return frame.drawn[turn]
    return bound * symmetric(branch(branch(frame.key, frame.step), turn))


@compiled
def _held(opinion: float) -> float:
    return min(max(opinion, -1.0), 1.0)


@compiled
def _checked(frame: Any, slot: int, opinion: float, by_rule: bool = False) -> float:
    if not abs(opinion) <= FARTHEST:
        refuse(frame, slot, opinion)
        if by_rule:
            raise Refusal("<rule>")
        raise Refusal("<hook>")
    return opinion
