"""The service's sentences name what the page shows, and not the API's fields."""

import ast
import re
from pathlib import Path

import pytest

import app
import lowfold

pytestmark = pytest.mark.parametrize("service", ["sqlite"], indirect=True)

REWORD = """async (cases) => {
    const { prose } = await import("./static/prose.js");
    const written = (node) => node.tagName ? `<${node.textContent}>` : node;
    return cases.map(([text, task]) => prose(text, task).map(written).join(""));
}"""
SPEAKERS = {
    app: ["tables", "tasks", "reports"],
    lowfold: [
        *("construction", "distribution", "fitting", "geometry", "policy", "preprocessing"),
        *("selection", "supervised"),
    ],
}
"""The packages whose messages reach a data set's page, the form or a job's page."""
SHOWN_AS_CODE = {"lower", "upper", "lowfold.load", "ngrams", "plots"}
"""Columns of the answers, and names that only a program meets."""


def test_fields_and_their_values_are_reworded_and_a_users_names_are_not(tab):
    tab.open()
    cases = [
        ("Name it in `features`.", "regression", "Name it in “Use only these columns”."),
        ("Name it in `features`.", "policy", "Name it in “What was known beforehand”."),
        (
            'Set `unsupported` to "extrapolate".',
            "policy",
            "Set “Where the log never tried an action” to “Extrapolate”.",
        ),
        ("Set `header=false`.", None, "Set “The first row holds” to “Data”."),
        (
            "Set the `dayfirst` option to true or false.",
            None,
            "Set the “01/02/2024 means” option to “1 February” or “2 January”.",
        ),
        ('Use the task "regression".', "construction", "Use the task “Predict a number”."),
        ('Field "seed": too large.', "geometry", "“Seed”: too large."),
        ("Run `lowfold keys create`.", None, "Run <lowfold keys create>."),
        ('Column "a `seed` 5"" is the `group`.', None, None),
        ('`split` has no use for column "auto".', "regression", None),
    ]
    *reworded, ticked, homonym = tab.page.evaluate(REWORD, cases)
    assert reworded == [expected for *_, expected in cases[:-2]]
    assert ticked == 'Column "a `seed` 5"" is the “Rows that belong together”.'
    assert homonym.endswith('for column "auto".')


def fields_in_messages(source):
    tree = ast.parse(source.read_text())
    docstrings = {id(node.value) for node in ast.walk(tree) if isinstance(node, ast.Expr)}
    for node in ast.walk(tree):
        if isinstance(node, ast.Constant) and id(node) not in docstrings:
            yield from re.findall(r"`([a-z][\w.]*)(?:=\w+|: \w+)?`", str(node.value))


def test_the_page_has_words_for_every_field_that_a_message_names(tab):
    names = {
        name
        for package, folders in SPEAKERS.items()
        for folder in folders
        for source in (Path(package.__file__).parent / folder).rglob("*.py")
        for name in fields_in_messages(source)
    }
    assert {"skip_footer", "epsilon", "disclosure.inference"} < names
    tab.open()
    reworded = tab.page.evaluate(REWORD, [[f"`{name}`"] for name in names - SHOWN_AS_CODE])
    assert [text for text in reworded if not text.startswith("“")] == []
