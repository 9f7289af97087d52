def test_supervised(benchmark, new_postgres_database, redis_url, tmp_path):
    options = ["--peers", "linear", "--effort", "fast", "--coverage", "--plot", tmp_path / "a.svg"]
    printed = benchmark("supervised", *options, real=True)
    assert ">wavy<" in (tmp_path / "a.svg").read_text()
    ratio = next(line for line in printed.splitlines() if line.startswith("| linear |"))
    assert float(ratio.split("|")[2]) < 0.5


def test_overhead(benchmark, new_postgres_database, redis_url):
    assert "| wavy |" in benchmark("overhead", real=True)


def test_sampling(benchmark, new_postgres_database, redis_url):
    assert "| 10 | text/csv |" in benchmark("sampling", "--rows", "10")
