"""Between two balanced camps, the audience settles on what neither believes.

With equal sizes and equal links, neither camp tends to reach an aggregate weight of 0.75. The
middle hypothesis is then the least wrong about both camps' signals, though no sender holds it.
"""

from functools import partial
from pathlib import Path

from swaynet.scenarios import majority

build = partial(majority.build, n_left=4, n_right=4, left_links=0.5, right_links=0.5, seed=2)


def main(seed: int = 2, out: Path | None = None) -> None:
    """Set four senders against four."""
    majority.study(build(seed=seed), "truth-in-between", out)


if __name__ == "__main__":
    main()
