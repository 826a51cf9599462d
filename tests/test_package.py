"""What an editable install with every extra would hide from the other tests."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

ROOT = Path(__file__).parents[1]
PACKAGES = [ROOT / "openworld", ROOT / "services/openworld_services", ROOT / "ui/openworld_ui"]
SETTINGS = tomllib.loads((ROOT / "pyproject.toml").read_text())
LOADED_BY_OTHERS = {"httptools", "psycopg", "vl-convert-python"}  # by uvicorn, SQLAlchemy and Altair


def package_files():
    return [file for package in PACKAGES for file in package.rglob("*.*") if "__pycache__" not in file.parts]


def imported_modules(file):
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module


def distribution(requirement):
    return re.match(r"[\w-]+", requirement)[0].lower().replace("_", "-")


def test_the_dependencies_are_exactly_what_is_imported():
    project, providers = SETTINGS["project"], packages_distributions()
    extras = [each for name, extra in project["optional-dependencies"].items() if name != "dev" for each in extra]
    declared = set(map(distribution, project["dependencies"] + extras)) - {"openworld"}
    sources = [file for file in package_files() if file.suffix == ".py"]
    modules = {module.partition(".")[0] for file in sources for module in imported_modules(file)}
    outside = modules - sys.stdlib_module_names - {package.name for package in PACKAGES}
    assert {distribution(providers[module][0]) for module in outside} | LOADED_BY_OTHERS == declared


def test_a_wheel_gets_every_file_and_the_types():
    shipped = ["*.py", *SETTINGS["tool"]["setuptools"]["package-data"]["*"]]
    assert [file for file in package_files() if not any(map(file.match, shipped))] == []
    assert all((package / "py.typed").exists() for package in PACKAGES)
