"""Choosing among the layers or the times of a file, which are added up only on request."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from swaynet.files import list_names, match_name
from swaynet.networks.formats.listing import Listing

ALL = "all"
Part = str | int | None
Spells = list[tuple[str, str]]  # The first and the last time of each, empty where it is open

_LAYERS = ("network", "layer", "graph", "network_id", "layer_id", "graph_id")
_KINDS = ("relation", "relationship", "kind", "type", "edge_type", "tie_type", "relation_type")


def choose_network(names: list[str], part: Part) -> tuple[int, Part]:
    """Return which of a file's networks to read, and what is left to choose within it."""
    if len(names) == 1 and (names[0].isdecimal() or not match_name(part, names)):
        return 0, part
    return _position(names, part, "it holds the networks"), ALL


def layer_field(fields: Iterable[Any]) -> Any:
    """Return the column or attribute that may sort the edges into layers, or None."""
    fields = list(fields)
    return next((field for name in _LAYERS + _KINDS for field in match_name(name, fields)), None)


def choose_layer(listing: Listing, layers: pd.Series, part: Part) -> Listing:
    """Return one layer. Mere kinds of edge are layers only if some pair is joined by two."""
    codes, names = pd.factorize(layers)
    if part is None and len(names) > 1 and not match_name(layers.name, _LAYERS):
        edges = pd.DataFrame({"u": listing.first, "v": listing.second, "kind": codes})
        is_layered = edges.drop_duplicates().duplicated(["u", "v"]).any()
        part = None if is_layered else ALL
    if part == ALL or (part is None and len(names) < 2):
        return listing
    cause = f"{layers.name!r} divides it into"
    kept = codes == (k := _position(list(names), part, cause, f", or add them with --part {ALL}"))
    nodes = np.ones(len(listing.labels), bool)
    for edges, stay in ((~kept, False), (kept, True)):
        nodes[listing.first[edges]] = nodes[listing.second[edges]] = stay
    return _cut(listing, nodes, kept, f"Only the part {names[k]!r} is read.")


def choose_time(listing: Listing, spells: Mapping[int, Spells], part: Part) -> Listing:
    """Return the network at one time. ``spells`` go by position among the nodes, then the edges."""
    if not spells:
        if part not in (None, ALL, 1, "1"):
            raise ValueError(f"it holds one network, and no part {part!r}")
        return listing
    owners = np.array([k for k, own in spells.items() for _ in own])
    starts, ends = (
        np.array([_moment(spell[side], limit) for own in spells.values() for spell in own])
        for side, limit in enumerate((-np.inf, np.inf))
    )
    n_open = np.sort(starts).searchsorted(starts, "right") - np.sort(ends).searchsorted(starts)
    if part == ALL or (part is None and n_open.max() >= len(spells)):
        return replace(listing, notes=(*listing.notes, "Its times are left out."))
    if np.isnan(moment := _moment(str(part), np.nan)):
        raise ValueError(
            "at no time do all its edges and nodes exist; name a time with --part, or join all "
            f"times with --part {ALL}"
        )
    present = np.ones(len(listing.labels) + len(listing.first), bool)
    present[owners] = False
    present[owners[(starts <= moment) & (moment <= ends)]] = True
    nodes, edges = np.split(present, [len(listing.labels)])
    edges &= nodes[listing.first] & nodes[listing.second]
    if not edges.any():
        raise ValueError(f"it has no edge at the time {part}")
    return _cut(listing, nodes, edges, f"Only the time {part} is read.")


def _position(names: list[str], part: Part, cause: str, more: str = "") -> int:
    numbers = [] if all(map(str.isdecimal, names)) else [str(k + 1) for k in range(len(names))]
    for known in (names, numbers):
        if part is not None and len(found := match_name(part, known)) == 1:
            return known.index(found[0])
    raise ValueError(
        f"{cause} {list_names(names)}; choose one with --part, by name or number{more}"
    )


def _moment(text: str, default: float) -> float:
    """Return a number or a date as a number."""
    with suppress(ValueError):
        return float(text)
    with suppress(ValueError):
        return pd.Timestamp(text).timestamp()
    return default


def _cut(listing: Listing, nodes: NDArray, edges: NDArray, note: str) -> Listing:
    position = np.cumsum(nodes) - 1
    return replace(
        listing,
        labels=listing.labels[nodes],
        first=position[listing.first[edges]],
        second=position[listing.second[edges]],
        weights=listing.weights[edges],
        undirected=np.broadcast_to(listing.undirected, edges.shape)[edges],
        times=None if listing.times is None else listing.times[edges],
        notes=(*listing.notes, note),
    )
