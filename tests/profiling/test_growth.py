import pytest

from fastgcn_ext.profiling.growth import Series, Sweep

SIZES = [10, 100, 1000, 10_000]


def power(exponent):
    return Series(SIZES, [1e-6 * size**exponent for size in SIZES])


def test_the_fit_finds_the_exponent():
    assert power(1.7).exponent == pytest.approx(1.7)
    assert Series(SIZES, [5, 5, 50, 500]).late_exponent == pytest.approx(1)


@pytest.mark.parametrize(
    ("random", "band", "agrees", "words"),
    [
        (1.05, 1, True, "linear"),
        (1.3, 1, True, "linear; cache misses"),
        (0.8, 0.7, True, "within linear"),
        (1.5, 1.5, False, "faster than linear"),
    ],
)
def test_cache_effects_are_told_from_real_growth(random, band, agrees, words):
    sweep = Sweep("E", "", power(random), power(band))
    assert sweep.agrees == agrees
    assert sweep.verdict.startswith(words)
    assert sweep.cache_penalty == pytest.approx(10_000 ** (random - band))
