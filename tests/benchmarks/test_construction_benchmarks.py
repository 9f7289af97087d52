def test_atlas(benchmark):
    printed = benchmark("atlas", "--rows", "100", "400", "--ambient-dim", "10", "--seeds", "1")
    assert "| Exponent | -" in printed


def test_construction(benchmark):
    options = "--problems circle --epsilons 0.1 0.01 --dims 10 --rows 300 --fresh 200 --seeds 1"
    printed = benchmark("construction", *options.split())
    assert "| circle | 0.01 | 0.00" in printed
    assert "| circle | 10 |" in printed


def test_a_constructed_convresnets_gradient_error_falls_as_the_theorem_says(benchmark):
    options = "--problems circle --epsilons 0.3 0.001 --dims --rows 600 --fresh 200 --seeds 1"
    printed = benchmark("construction", "--network", "convresnet", *options.split())
    _, blocks, most_blocks, gradient, bound, *_ = printed.splitlines()[-1].strip("|").split("|")
    assert float(blocks) <= float(most_blocks) and float(gradient) <= float(bound) < 0
