"""Who controls whom in a network, as tables and in words."""

from dataclasses import dataclass
from html import escape
from typing import Any

import numpy as np
import pandas as pd

from swaynet.files import count
from swaynet.networks.control import MAJORITY, find_control
from swaynet.networks.network import InfluenceNetwork
from swaynet.networks.schedule import fixed_network
from swaynet.networks.structure.components import best_of_each

ROLES = ("sender", "controlled", "contested", "undetermined")
TOP = 10
FORMATS = dict.fromkeys(("share", "share_at_most", "influence"), "{:.1%}") | {"reach": "{:,.1f}"}
_FORMATTERS = {name: form.format for name, form in FORMATS.items()}


@dataclass(frozen=True, repr=False, eq=False)
class NetworkAnalysis:
    """The result of `analyze_network`.

    Attributes
    ----------
    network : InfluenceNetwork
    components : DataFrame
        One row per sending component, largest reach first: its ``size``, its ``reach`` (the
        agents it controls, counting fractions and its own members), that as a ``share`` of all
        agents, the number of receivers it ``controls`` by a majority, and its ``leader``.
    agents : DataFrame
        One row per agent. Her ``role`` is sender, controlled (one ``component`` holds more than
        half of her long-run opinion), contested (none does) or undetermined. The largest share of
        any component in her lies between ``share`` and ``share_at_most``. ``influence`` is her own
        share of everyone's long-run opinion, and ``listeners`` counts the others who hear her.
    """

    network: InfluenceNetwork
    components: pd.DataFrame
    agents: pd.DataFrame

    @property
    def exact(self) -> bool:
        """Whether every share was computed, and not only bounded."""
        return bool((self.agents["share_at_most"] - self.agents["share"]).max() <= 1e-9)

    @property
    def finding(self) -> list[str]:
        """What the network implies, in plain sentences."""
        roles, n = self.agents["role"].value_counts(), len(self.network)
        if len(self.components) == 1:
            size = count(roles["sender"], "agent")
            finding = [f"One sending component of {size} sets everyone's long-run opinion."]
        else:
            first = next(self.components.itertuples())
            finding = [
                f"{len(self.components):,} sending components, {roles['sender']:,} of the {n:,} "
                "agents, set everyone's long-run opinion.",
                f"The strongest, led by {first.leader}, holds {first.share:.1%} of it.",
            ]
            if roles["sender"] < n:
                finding.append(
                    f"Among {count(n - roles['sender'], 'receiver')}, one component holds a "
                    f"majority in {roles['controlled']:,}, and none does in {roles['contested']:,}."
                )
        top = next(self.agents.nlargest(1, "influence").itertuples())
        if (tied := np.isclose(self.agents["influence"], top.influence, 1e-9, 0).sum()) > 1:
            return [*finding, f"{tied:,} agents tie as most influential, at {top.influence:.1%}."]
        return [*finding, f"The most influential agent is {top.Index}, with {top.influence:.1%}."]

    @property
    def caveats(self) -> list[str]:
        """What the network cannot tell, in plain sentences."""
        caveats = [
            "Shares describe the long run, for agents who only average what they hear. Receivers "
            "then have no influence, however many listeners they have."
        ]
        if alone := (self.components["size"] == 1).sum():
            caveats.append(
                f"Counted as senders because they listen to nobody: {count(alone, 'agent')}. "
                "If the data merely lack their links, their influence is overstated."
            )
        if cycling := int((self.network.structure.period > 1).sum()):
            caveats.append(
                f"In {count(cycling, 'sending component')}, opinions can go round in a cycle for "
                "ever; shares are then averages over time."
            )
        if not self.exact:
            undecided = self.agents.loc[self.agents["role"] == "undetermined", "share"]
            caveats.append(
                "With this many components, the shares in single receivers are given as bounds; "
                "reach and influence are exact."
            )
            if len(undecided):
                caveats.append(
                    f"The bounds leave {count(len(undecided), 'role')} undetermined. Of these "
                    f"agents, {(undecided > 1 - MAJORITY).sum():,} give one component half or more."
                )
        return caveats

    def to_dict(self) -> dict[str, Any]:
        """Return the whole analysis as plain lists and dicts; ``by_agent`` is by column."""
        agents = self.agents.reset_index()
        return {
            "agents": len(self.network),
            "edges": self.network.n_edges,
            "sending": self.network.structure.sending,
            "receiving": self.network.structure.receiving,
            "origin": self.network.origin,
            "exact": self.exact,
            "finding": self.finding,
            "caveats": self.caveats,
            "components": self.components.reset_index().to_dict("records"),
            "by_agent": {
                name: column.to_numpy(object, na_value=None).tolist()
                for name, column in agents.items()
            },
        }

    def _excerpts(self) -> list[tuple[str, pd.DataFrame]]:
        """Return the heads of the tables worth reading, each with its title."""
        agents, role = self.agents, self.agents["role"]
        shares = ["share"] if self.exact else ["share", "share_at_most"]
        controlled = agents.loc[role == "controlled", ["component", *shares, "listeners"]]
        contested = agents.loc[role == "contested", [*shares, "listeners"]]
        senders = agents.loc[role == "sender", ["component", "influence", "listeners"]]
        tables = [
            ("Sending components", self.components, "reach"),
            ("Most influential agents", senders, "influence"),
            ("Controlled receivers, most heard first", controlled, "listeners"),
            ("Contested receivers, most heard first", contested, "listeners"),
        ]
        return [
            (
                title + f" ({TOP} of {len(table):,})" * (len(table) > TOP),
                table.nlargest(TOP, key).reset_index(),
            )
            for title, table, key in tables
            if len(table)
        ]

    def __repr__(self) -> str:
        tables = [
            f"{title}\n{table.to_string(index=False, formatters=_FORMATTERS)}"
            for title, table in self._excerpts()
        ]
        return "\n\n".join(["\n".join(self.finding), *tables, "\n".join(self.caveats)])

    def _repr_html_(self) -> str:
        tables = "".join(
            f"<h4>{title}</h4>{table.to_html(index=False, formatters=_FORMATTERS)}"
            for title, table in self._excerpts()
        )
        finding, caveats = escape(" ".join(self.finding)), escape(" ".join(self.caveats))
        return f"<p>{finding}</p>{tables}<p>{caveats}</p>"


def analyze_network(network: InfluenceNetwork) -> NetworkAnalysis:
    """Find who controls whom, the most influential agents, and who is contested.

    Examples
    --------
    >>> edges = [("fox", "ana", 3), ("owl", "ana", 1), ("fox", "bo"), ("owl", "bo")]
    >>> analysis = analyze_network(InfluenceNetwork.from_edges(edges))
    >>> analysis.agents["role"].to_dict()
    {'fox': 'sender', 'ana': 'controlled', 'owl': 'sender', 'bo': 'contested'}
    >>> analysis.finding[1]
    'The strongest, led by fox, holds 56.2% of it.'
    """
    fixed_network(network, "analyze_network")
    structure, weights, n = network.structure, network.weights, len(network)
    sends = structure.component >= 0
    own, reach = structure.component[sends], structure.reach.to_numpy()
    influence = np.zeros(n)
    influence[sends] = reach[own] * structure.perron.to_numpy() / n
    control = find_control(network)
    role = np.select([sends, control.lower > MAJORITY, control.upper <= MAJORITY], [0, 1, 2], 3)
    agents = pd.DataFrame(
        {
            "role": pd.Categorical.from_codes(role, ROLES),
            "component": pd.arrays.IntegerArray(control.component, mask=role > 1),
            "share": control.lower,
            "share_at_most": control.upper,
            "influence": influence,
            "listeners": np.bincount(weights.indices, minlength=n) - (weights.diagonal() > 0),
        },
        network.index.rename("agent"),
    )
    components = pd.DataFrame(
        {
            "size": np.bincount(own),
            "reach": reach,
            "share": reach / n,
            "controls": np.bincount(control.component[role == 1], minlength=len(reach)),
            "leader": network.index[best_of_each(influence, structure.component)],
        },
        structure.reach.index,
    )
    ranked = components.sort_values("reach", ascending=False, kind="stable")
    return NetworkAnalysis(network, ranked, agents)
