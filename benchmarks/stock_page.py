"""The majority scenario on a stock Mesa page, with its network and one plot: the yardstick."""

import mesa
import networkx as nx
from mesa.space import NetworkGrid
from mesa.visualization import SolaraViz, make_plot_component, make_space_component
from mesa.visualization.components import AgentPortrayalStyle

from swaynet.scenarios.majority import build
from swaynet.visualization import palette


class Stock(mesa.Model):
    def __init__(self):
        super().__init__()
        self.inner = build()
        graph = self.inner.network.to_networkx().to_undirected()  # Mesa cannot draw arrows.
        graph.remove_edges_from(list(nx.selfloop_edges(graph)))
        self.grid = NetworkGrid(graph)
        for agent in self.inner.agents:
            self.grid.place_agent(agent, agent.node)
        self.datacollector = mesa.DataCollector({"left": lambda _: agent.belief[0]})

    def step(self):
        self.inner.step()
        self.datacollector.collect(self)


def portray(agent):
    return AgentPortrayalStyle(color=palette(3)[agent.belief.argmax()])


components = [make_space_component(portray), make_plot_component("left")]
page = SolaraViz(Stock(), components=components, play_interval=50)
