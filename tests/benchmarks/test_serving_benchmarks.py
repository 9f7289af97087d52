def test_latency(benchmark, new_postgres_database, redis_url):
    small = ["--columns", "10", "--rows", "100", "--effort", "fast", "--peer", "linear"]
    printed = benchmark("latency", *small, "--requests", "5", "--clients", "4", "--seconds", "0.3")
    clients, _, faults, others = printed.splitlines()[-1].strip("| ").split(" | ")[:4]
    assert (clients, faults, others) == ("4", "0", "0")


def test_scale(benchmark, new_postgres_database, redis_url):
    printed = benchmark("scale", "--rows", "400", "--columns", "10", "--effort", "fast")
    assert "| 400 | predict |" in printed
