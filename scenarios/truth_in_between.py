"""Between two balanced camps, the audience settles on what neither believes.

Senders on the left see evidence for "left", and those on the right for "right". With as many
senders and the same link probability, neither camp tends to hold 0.75 of the weight on a receiver
(the dashed threshold). She then settles on "middle", which is least wrong about both. Add senders
to one camp to tip her.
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
