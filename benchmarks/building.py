"""Building a model of a million agents, and starting a small scenario in a new process."""

import subprocess
import sys
import tempfile
from functools import partial

from benchmarks.harness import best_times, print_table

SETUP = """
import resource, time, mesa, numpy as np
from scipy import sparse, stats
from swaynet.agents import *
from swaynet.models import *
from swaynet.networks import InfluenceNetwork
n, rng = {n}, np.random.default_rng(0)
def edges():
    speakers = rng.integers(n, size=10 * n, dtype=np.int32)
    starts = np.arange(0, 10 * n + 1, 10, dtype=np.int32)
    return sparse.csr_array((np.full(10 * n, 0.06), speakers, starts), shape=(n, n))
def report():
    print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6)
matrix, start = edges(), time.perf_counter()
{build}
report()
model.step()
report()
"""
BUILDS = {
    "Bare Mesa agents": """
model = mesa.Model()
for _ in range(n):
    mesa.Agent(model)
""",
    "`OpinionModel`": """
model = OpinionModel(network := InfluenceNetwork.from_matrix(matrix))
biases = [ConfirmationBias(0.05), NoveltyBias(0.05)]
model.add(Individual, network.labels, opinion=rng.uniform(-1, 1, n), biases=biases)
InformationSource(model, 0.5)
""",
    "`SocialLearningModel`": """
model = SocialLearningModel(network := InfluenceNetwork.from_matrix(matrix))
given = dict(likelihood=Gaussian([-1, 0, 1]), truth=stats.norm())
model.add(SendingAgent, [node for group in network.structure.sending for node in group], **given)
model.add(ReceivingAgent, network.structure.receiving, **given)
""",
}


def python(*arguments):
    return subprocess.run([sys.executable, *arguments], check=True, capture_output=True).stdout


def builds():
    bare = None
    for name, build in BUILDS.items():
        python("-c", SETUP.format(n=200_000, build=build))  # Fills Numba's cache.
        output = python("-c", SETUP.format(n=10**6, build=build))
        seconds, peak, later, later_peak = map(float, output.split())
        bare = bare or seconds
        yield name, seconds, seconds / bare, peak, later / bare, later_peak


def starts():
    imports = partial(python, "-c", "import mesa, numba, xarray, matplotlib.pyplot")
    with tempfile.TemporaryDirectory() as folder:
        command = ["-c", "from swaynet.cli import main; main()", "run", "majority"]
        ours, theirs = best_times(
            lambda: python(*command, "--out", tempfile.mkdtemp(dir=folder)), imports, repeats=4
        )
    yield "`swaynet run majority`, with its figure", ours, ours / theirs


def main():
    columns = ["Build", "Seconds", "Times bare Mesa's", "Peak GB", "With a first step: times", "GB"]
    print_table("A million agents with ten million edges", columns, builds())
    columns = ["Command", "Seconds", "Times importing Mesa, Numba, xarray and pyplot"]
    print_table("A 20-agent scenario in a new process", columns, starts())


if __name__ == "__main__":
    main()
