from benchmarks import fuzz


def test_refusals(benchmark):
    options = ["--rows", 5000, "--request-rows", 100, "--repeats", 1, "--only", "to predict: CSV"]
    assert "| to predict: CSV | `too_many_rows` |" in benchmark("refusals", *options)


def test_damaged_files_with_random_options_get_a_table_or_a_refusal(tmp_path):
    outcomes = {fuzz.outcome(seed, tmp_path) for seed in range(150)}
    assert {"a table", "422 `ragged_row`"} <= outcomes
