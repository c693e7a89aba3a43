"""Of two equal camps, the one that the audience hears more often sways it.

Size is only one way to gain aggregate weight. Here both camps have four members, but a receiver
hears each on the left with probability 0.9, and each on the right with 0.1.
"""

from functools import partial
from pathlib import Path

from swaynet.scenarios import majority

build = partial(majority.build, n_left=4, n_right=4, left_links=0.9, right_links=0.1, seed=4)


def main(seed: int = 4, out: Path | None = None) -> None:
    """Enclose four receivers in the left camp's bubble."""
    majority.study(build(seed=seed), "filter-bubble", out)


if __name__ == "__main__":
    main()
