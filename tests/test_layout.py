"""Imports go one way, in the order of the table in docs/architecture.md."""

import ast
import graphlib
import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "fastgcn_ext"


def rows_of_the_table():
    page = (ROOT / "docs/architecture.md").read_text("utf-8")
    table = re.search(r"^\|.*?\n\n", page.split("Each row of `fastgcn_ext/`")[1], re.M | re.S)[0]
    cells = [line.split("|")[1] for line in table.strip().splitlines()]
    return {part: row for row, cell in enumerate(cells) for part in re.findall(r"`(\w+)/?`", cell)}


def imported_parts(file):
    for node in ast.walk(ast.parse(file.read_text("utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for alias in node.names:
                yield from re.findall(r"^fastgcn_ext\.(\w+)", prefix + alias.name)


def imports_between_parts():
    imports = {}
    for file in PACKAGE.rglob("*.py"):
        part = file.relative_to(PACKAGE).parts[0].removesuffix(".py")
        if not part.startswith("__"):
            imports.setdefault(part, set()).update(set(imported_parts(file)) - {part})
    return {part: needs & imports.keys() for part, needs in imports.items()}


ROWS, IMPORTS = rows_of_the_table(), imports_between_parts()


def test_the_table_names_every_part():
    assert ROWS.keys() == IMPORTS.keys()


def test_no_part_imports_from_a_later_row():
    pairs = [(part, need) for part, needs in IMPORTS.items() for need in needs]
    assert ("nn", "graph") in pairs
    assert [(part, need) for part, need in pairs if ROWS[need] > ROWS[part]] == []


def test_parts_of_one_row_form_no_cycle():
    assert set(graphlib.TopologicalSorter(IMPORTS).static_order()) == IMPORTS.keys()
