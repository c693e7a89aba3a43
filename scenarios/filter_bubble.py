"""Of two equal camps, the one that the audience hears more often sways it.

Both camps have four senders, who see evidence for "left" or for "right". The link probability is
the chance that a receiver listens to each of them: 0.9 on the left, and 0.1 on the right. A camp
that holds over 0.75 of the weight on her (the dashed threshold) wins her. Even out the two
probabilities to burst the bubble.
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
