"""What every kind of rule does."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

from benchmarks.ruled_tables import TABLES, independent
from lowfold.distribution.rules.cells import cell_type, read_cells
from lowfold.distribution.rules.ruleset import KINDS, Rules
from lowfold.graph.builder import Graph
from lowfold.storage import pack, unpack
from tests.export.runtime import Exported
from tests.library.distribution.rules.completing import rules_of, shuffled

each_table = pytest.mark.parametrize("name", TABLES)


@cache
def fitted(name):
    table = TABLES[name](np.random.default_rng(0), 1500)
    cells = table.frame.drop(columns=["email", "phone"], errors="ignore").assign(year=2024)
    groups = pd.factorize(table.frame.email)[0] if "email" in table.frame else None
    return table, cells, unpack(Rules, *pack(rules_of(cells, groups)))


def assert_graph_agrees(rules, free):
    graph, cells = Graph(), read_cells(free, rules.reads)
    inputs = {f"in{i}": cells[name][:, None] for i, name in enumerate(rules.reads)}
    values = [graph.input(key, column.dtype, 1, "") for key, column in inputs.items()]
    whole, holds = rules.onnx(dict(zip(rules.reads, values, strict=True)))
    rows = rules.complete(free)
    expected = read_cells(rows, list(whole))
    for name, value in whole.items():
        graph.output(f"out {name}", value, expected[name].dtype, None, "")
    if holds:
        graph.output("holds", holds, bool, None, "")
    outputs = Exported(graph.serialised("")).run(**inputs)
    kept = outputs.get("holds", np.ones(len(free), bool))
    assert free.index[kept].equals(rows.index)
    for name, column in expected.items():
        np.testing.assert_array_equal(outputs[f"out {name}"][kept], column)


def test_the_tables_have_every_kind():
    assert {type(rule) for name in TABLES for rule in fitted(name)[2].rules} == set(KINDS)


@each_table
def test_rules_hold_whatever_the_generator_gives(name):
    table, cells, rules = fitted(name)
    apart = pd.DataFrame(
        {n: cells[n].sample(frac=1, random_state=i).array for i, n in enumerate(cells)}
    )
    assert not any(table.broken(cells).values()) and any(table.broken(apart).values())
    rows = rules.complete(shuffled(rules, cells))
    assert not any(table.broken(rows).values())
    assert len(rows) > 0.85 * len(cells)


@each_table
def test_cells_keep_their_types_ranges_decimals_and_levels(name):
    _, cells, rules = fitted(name)
    free = shuffled(rules, cells)
    rows = rules.complete(free)
    levels = rules.levels(
        {n: tuple(free[n].dropna().unique()) for n in free if free[n].dtype.kind == "O"}
    )
    assert set(rows) == set(cells)
    for column, real in cells.items():
        made = rows[column].dropna()
        assert cell_type(made.dtype) == cell_type(real.dtype)
        assert rows[column].isna().mean() == pytest.approx(real.isna().mean(), abs=0.08)
        if cell_type(real.dtype) == "category":
            assert set(made) <= set(levels.pop(column)) <= set(real)
        else:
            assert real.min() <= made.min() and made.max() <= real.max()
            assert made.dtype.kind != "f" or (made.round(2) == made).all()
    assert not levels


@pytest.mark.parametrize("name", ["invoices", "units", "prices", "parcels", "dummies", "forms"])
def test_the_free_columns_lose_nothing(name):
    _, cells, rules = fitted(name)
    rows = rules.complete(rules.free(cells))
    assert len(rows) > 0.99 * len(cells)
    real = read_cells(cells.loc[rows.index], list(cells))
    for column, made in read_cells(rows, list(cells)).items():
        assert ((made == real[column]) | pd.isna(made) & pd.isna(real[column])).mean() > 0.98


@each_table
def test_the_graph_completes_rows_as_numpy_does(name):
    _, cells, rules = fitted(name)
    assert_graph_agrees(rules, shuffled(rules, cells))


@each_table
def test_descriptions_name_only_the_tables_columns(name):
    _, cells, rules = fitted(name)
    assert all(rule.text and set(rule.columns) <= set(cells) for rule in rules.describe())


def tangled(seed):
    """Return some columns of three tables, with copies, flags and gaps that cross their rules."""
    random = np.random.default_rng(seed)
    n_rows = random.choice([60, 400])
    parts = [TABLES[name](random, n_rows).frame for name in random.choice(list(TABLES), 3, False)]
    frame = pd.concat([*parts, independent(random, n_rows, 3)], axis=1).convert_dtypes()
    frame = frame.loc[:, ~frame.columns.duplicated()].sample(frac=0.85, axis=1, random_state=seed)
    for name in random.choice(list(frame), 4, replace=False):
        levels = pd.factorize(frame[name])[0] % random.integers(2, 5)
        frame[f"{name} kind"] = levels.astype(str)
        frame = frame.join(pd.get_dummies(levels, prefix=name, drop_first=random.random() < 0.5))
        frame[f"{name} copy"] = frame[name]
    gaps = [random.random(n_rows) < 0.2, random.random(n_rows) < 0.03, levels == 0]
    for name in random.choice(list(frame), 8, replace=False):
        frame[name] = frame[name].convert_dtypes().mask(gaps[random.integers(3)])
    return frame, np.arange(n_rows) // random.integers(1, 3)


@pytest.mark.parametrize("seed", range(4))
def test_rules_that_overlap_complete_rows_together(seed):
    frame, groups = tangled(seed)
    rules = unpack(Rules, *pack(rules_of(frame, groups)))
    rows = rules.complete(rules.free(frame))
    assert set(rows) == set(frame) and len(rows) > len(frame) / 4
    assert_graph_agrees(rules, shuffled(rules, frame))
