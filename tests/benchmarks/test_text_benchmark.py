from benchmarks.text import made_up_reviews


def test_text(benchmark, tmp_path):
    frame = made_up_reviews(60)
    frame = frame[["text"]].assign(target=frame.target > 0)
    frame.to_csv(tmp_path / "supervised/banking.csv.gz", index=False)
    assert "times the error" in benchmark("text", "peer", "--data", tmp_path, "--seeds", 1)
