def test_supervised(benchmark, new_postgres_database, redis_url):
    printed = benchmark("supervised", "--peers", "linear", "--effort", "fast", real=True)
    assert "| linear | 0.2" in printed


def test_overhead(benchmark, new_postgres_database, redis_url):
    assert "| wavy |" in benchmark("overhead", real=True)
