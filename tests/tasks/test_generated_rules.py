"""A job finds a table's rules, and every form of its model keeps them."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.ruled_tables import DAY, TABLES, RuledTable
from tests.tasks.jobs import run
from tests.tasks.test_generated_rows import QUICK, graph_rows, sample


@pytest.fixture(scope="module")
def table():
    random = np.random.default_rng(0)
    parts = [TABLES[name](random, 900) for name in ("stays", "dummies", "forms", "prices")]
    checks = {rule: check for part in parts for rule, check in part.checks.items()}
    return RuledTable(pd.concat([part.frame for part in parts], axis=1), checks)


@pytest.fixture(scope="module")
def fitted(table):
    return run(table.frame, **QUICK)


def test_the_result_lists_the_rules(fitted):
    listed = {(rule.kind, frozenset(rule.columns)) for rule in fitted.result.rules}
    expected = {
        "identity": "bill bed meals",
        "duration": "left arrived nights",
        "lookup": "town county",
        "codes": "postcode",
        "order": "low open",
        "one_hot": "gold silver bronze",
        "empty": "partner_pay partner_job",
    }
    assert {(kind, frozenset(names.split())) for kind, names in expected.items()} <= listed


def test_no_generated_row_breaks_a_rule(table, fitted):
    rows = sample(fitted.model, 2000)
    assert list(rows) == list(table.frame)
    assert not any(table.broken(rows).values())
    for name in ("bill", "high", "red", "gold", "cash"):
        assert rows[name].mean() == pytest.approx(table.frame[name].mean(), rel=0.15)


def test_conditions_on_derived_columns_keep_the_rules(table, fitted):
    rows = sample(fitted.model, 100, bill={"min": 400}, county=["county 1", "county 2"], red=1)
    assert (rows.bill >= 400).all() and rows.county.isin(["county 1", "county 2"]).all()
    assert len(rows) == 100 and (rows.red == 1).all()
    assert not any(table.broken(rows).values())


def test_the_graph_keeps_the_rules(table, fitted):
    rows, kept, about = graph_rows(fitted.model, 4000)
    rows = rows[kept].assign(**{n: pd.Timestamp(0) + rows[n][kept] * DAY for n in about["dates"]})
    assert len(rows) > 100
    assert not any(table.broken(rows).values())
