"""The user's own source files: all that belong neither to Python, a library, nor swaynet."""

import ast
import hashlib
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from importlib.machinery import PathFinder
from pathlib import Path

_DEFINITIONS = ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Import, ast.ImportFrom


def is_own(module: str | None) -> bool:
    """Return whether the module of this name is the user's, as a notebook's cells are too."""
    spec = getattr(sys.modules.get(module or ""), "__spec__", None)
    if module is None or module.partition(".")[0] == "swaynet":
        return False
    return spec is None or module == "__main__" or _is_own_file(spec.origin)


def digest_sources(modules: Iterable[str]) -> str:
    """Return a digest of these modules' files, and of the user's files that they may import.

    Comments and layout do not count. Of a script, only definitions, imports and changes to objects
    do, as its other statements also say how long to run, and what to do with the results.
    """
    waiting, digests = [], dict[str, str]()
    for module in filter(None, map(sys.modules.get, modules)):
        is_script = module.__name__ == "__main__" or module.__spec__ is None
        waiting.append((getattr(module, "__file__", None), is_script))
    while waiting:
        file, is_script = waiting.pop()
        if file in digests or not (file and _is_own_file(file) and Path(file).is_file()):
            continue
        source = Path(file).read_bytes()
        try:
            tree = ast.parse(source)
        except (SyntaxError, ValueError):
            digests[file] = hashlib.sha256(source).hexdigest()
            continue
        kept = [node for node in tree.body if not is_script or _defines(node)]
        digests[file] = hashlib.sha256("".join(map(ast.dump, kept)).encode()).hexdigest()
        waiting += [(found, False) for found in _imported(tree, Path(file))]
    return hashlib.sha256("".join(sorted(digests.values())).encode()).hexdigest()


def _defines(statement: ast.stmt) -> bool:
    """Return whether a statement defines, imports, or sets an attribute, as in a monkey patch."""
    is_patch = any(isinstance(part, ast.Attribute) for part in getattr(statement, "targets", ()))
    return is_patch or isinstance(statement, _DEFINITIONS)


def _is_own_file(file: str | None) -> bool:
    path = Path(file or "")
    is_library = {"site-packages", "dist-packages"} & set(path.parts)
    is_python = path.is_relative_to(sysconfig.get_path("stdlib"))
    return path.suffix == ".py" and not (is_library or is_python)


def _imported(tree: ast.AST, file: Path) -> Iterator[str | None]:
    """Yield the files that import statements name, even within functions, without running any."""
    for node in ast.walk(tree):
        match node:
            case ast.Call(ast.Attribute(attr="import_module") | ast.Name("import_module"), [first]):
                node = ast.Import([ast.alias(str(getattr(first, "value", "")))])
        if not isinstance(node, ast.Import | ast.ImportFrom):
            continue
        level, package = getattr(node, "level", 0), getattr(node, "module", None)
        for alias in node.names:
            folders = [str(file.parents[level - 1])] if level else [*sys.path, str(file.parent)]
            names = f"{package or ''}.{alias.name}".strip(".").split(".")
            for name in names if level or names[0] != "swaynet" else ():
                if (spec := PathFinder.find_spec(name, folders)) is None:
                    break
                yield spec.origin
                folders = [str(Path(folder, name)) for folder in folders]
