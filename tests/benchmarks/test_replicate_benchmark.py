def test_a_fit_on_scans_with_a_target_of_noise_is_grouped_and_claims_no_skill(benchmark):
    printed = benchmark("replicates", "--seeds", "1", "--targets", "noise")
    assert "| noise | with | 1 | 1 | 0 |" in printed
