"""What becomes of a finished figure."""

import itertools
import sys
from pathlib import Path

from matplotlib.figure import Figure

from swaynet.files import atomic_path
from swaynet.visualization.plots.fonts import fit_fonts


def show_or_save(figure: Figure, out: str | Path | None, name: str) -> Path | None:
    """Save a figure as ``out/name.png``, or show it on the screen if ``out`` is None; close it.

    An earlier file is never replaced: the new one is then ``name-2.png``, and so on.

    Returns
    -------
    Path or None
        The file written, if any.
    """
    import matplotlib.pyplot as plt

    try:
        fit_fonts(figure)
        if out is not None:
            names = (f"{name}-{k}.png" if k > 1 else f"{name}.png" for k in itertools.count(1))
            path = next(
                path for path in map(Path(out).expanduser().joinpath, names) if not path.exists()
            )
            with atomic_path(path) as temporary:
                figure.savefig(temporary, format="png", dpi=120)
            print(f"Saved {path}", file=sys.stderr)
            return path
        if figure.canvas.required_interactive_framework or "ipykernel" in sys.modules:
            plt.show()
        else:
            print(f"No screen to show '{name}' on; name a folder (--out) for it.", file=sys.stderr)
        return None
    finally:
        plt.close(figure)
