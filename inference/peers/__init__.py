"""Peer effects from a few answers of each of many people."""

from swaynet.inference.peers.fitting import fit_peer_effects
from swaynet.inference.peers.results import PeerFit, load_peer_fit

__all__ = ["PeerFit", "fit_peer_effects", "load_peer_fit"]
