"""Short scripts that use only public names: examples to run, and to copy.

Each has a ``main(seed, out)`` that prints its finding beside the theory's and draws its figures.
Those that simulate also have a ``build`` that returns the model, which the dashboard shows.
"""

import ast
from importlib import import_module
from pathlib import Path
from types import ModuleType


def list_scenarios() -> dict[str, str]:
    """Return the name and the summary of each scenario, without importing any.

    Examples
    --------
    >>> list_scenarios()["majority"]
    'The larger of two camps sways the audience.'
    """
    summaries = {}
    for path in sorted(Path(__file__).parent.glob("*.py")):
        script = ast.parse(path.read_bytes())
        if any(isinstance(part, ast.FunctionDef) and part.name == "main" for part in script.body):
            summaries[path.stem.replace("_", "-")] = str(ast.get_docstring(script)).split("\n")[0]
    return summaries


def load_scenario(name: str) -> ModuleType:
    """Import the scenario of this name, written with hyphens or underscores."""
    names = list_scenarios()
    if name.replace("_", "-") not in names:
        raise ValueError(f"there is no scenario {name!r}; choose from {', '.join(names)}")
    return import_module(f"{__name__}.{name.replace('-', '_')}")


__all__ = ["list_scenarios", "load_scenario"]
