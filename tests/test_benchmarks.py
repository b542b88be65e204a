import digits
import gpu
import numpy as np


def test_the_gpu_benchmark_runs_and_agrees_at_a_small_size(stand_in, capsys):
    assert gpu.compare(2)
    assert capsys.readouterr().out.count(" ok\n") == 5


def test_the_gpu_benchmark_skips_with_the_reason(stand_in, capsys):
    stand_in.is_available = lambda: False
    assert gpu.main() == 0
    assert "skipped: backend 'cupy' needs a GPU" in capsys.readouterr().out


def test_the_digit_benchmarks_peer_agrees_with_us(capsys):
    digits.compare(np.random.default_rng(0).integers(0, 256, (2, 4, 4)))
    assert float(capsys.readouterr().out.split()[-1]) < 1e-11
