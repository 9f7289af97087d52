from dataclasses import replace

import numpy as np
import pandas as pd
import torch

from lowfold.export.encoding import read_cells
from lowfold.frames.column_types import read_typed
from lowfold.graph.builder import Graph
from lowfold.preprocessing.categories import fit_number_category
from lowfold.preprocessing.conventions import find_conventions
from lowfold.preprocessing.encoder import Encoder, fit_encoder
from lowfold.spelling import offsets_name
from lowfold.storage import for_serving, pack, unpack
from tests.export.runtime import Exported


def test_a_graph_reads_codes_clocks_and_local_times_as_the_stored_encoder_does():
    random = np.random.default_rng(0)
    moments = pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(10**5, size=90), "min")
    given = pd.DataFrame(
        {
            "level": np.where(random.random(90) < 0.1, -99.9, random.normal(size=90)),
            "shop": random.choice([1040.0, 2210.0, 7305.0, np.nan], 90),
            "opens": moments.strftime("%H:%M"),
            "at": moments.strftime("%Y-%m-%dT%H:%M") + random.choice(["+09:00", "Z"], 90),
        }
    )
    frame = read_typed(given, {"at": "datetime"})
    encoder = fit_encoder(frame[list(given)], (), find_conventions(frame, list(given)))[0]
    encoder = replace(encoder, codes=(fit_number_category(1, frame["shop"].to_numpy()),))
    encoder = for_serving(unpack(Encoder, *pack(encoder)))
    frame.loc[0, "shop"] = 5
    cells = read_cells(graph := Graph(), encoder)
    graph.output("matrix", cells.matrix, float, len(encoder.sources), "")
    graph.output("hashes", cells.hashes(), np.uint64, 1, "")
    exported = Exported(graph.serialised(""))

    numbers = exported.cells(frame.assign(opens=moments.hour + moments.minute / 60))["numbers"]
    answer = exported.run(numbers=numbers, offsets=frame[[offsets_name("at")]].to_numpy())
    expected = encoder.encode(frame, torch.float64)
    assert (exported.about["clocks"], exported.about["offsets"]) == (["opens"], ["at"])
    assert [code.value for code in encoder.missing] == [-99.9]
    np.testing.assert_allclose(answer["matrix"], expected.matrix, atol=1e-9)
    assert np.array_equal(answer["hashes"].view(np.int64)[:, 0], expected.hashes)
    assert np.flatnonzero(answer["unseen_category"]).tolist() == [0]


def test_a_graph_takes_dates_that_are_whole_numbers_as_they_are():
    dates = pd.date_range("2019-01-01", periods=40, freq="19D")
    spelt = {
        "day": dates.strftime("%Y%m%d"),
        "x": range(0, 120, 3),
        "month": dates.strftime("%Y%m"),
    }
    frame = pd.DataFrame(spelt).astype(float)
    encoder = fit_encoder(frame, (), find_conventions(frame, list(frame), digit_dates=True))[0]
    encoder = for_serving(unpack(Encoder, *pack(encoder)))
    frame.loc[:6, "day"] = [20190229, 20191301, 20190100, 20190101.5, 21000101, np.inf, np.nan]
    frame.loc[:6, "month"] = [201913, 201900, 189912, 201901.5, 20190101, -np.inf, np.nan]
    cells = read_cells(graph := Graph(), encoder)
    graph.output("matrix", cells.matrix, float, len(encoder.sources), "")
    graph.output("hashes", cells.hashes(), np.uint64, 1, "")
    exported = Exported(graph.serialised(""))

    answer = exported.run(numbers=exported.cells(frame)["numbers"])
    expected = encoder.encode(frame, torch.float64)
    assert np.isnan(encoder.cells(frame, encoder.dates)).sum(0).tolist() == [7, 7]
    np.testing.assert_allclose(answer["matrix"], expected.matrix, atol=1e-9)
    assert np.array_equal(answer["hashes"].view(np.int64)[:, 0], expected.hashes)
