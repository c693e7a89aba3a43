"""Install each folder that holds a `py.typed` as `swaynet.<folder>`; setup.cfg has the rest."""

from pathlib import Path

from setuptools import setup

FOLDERS = [marker.parent for marker in Path().glob("*/py.typed")]

setup(
    packages=[
        ".".join(("swaynet", *module.parent.parts))
        for folder in FOLDERS
        for module in folder.rglob("__init__.py")
    ],
    package_dir={f"swaynet.{folder}": str(folder) for folder in FOLDERS},
)
