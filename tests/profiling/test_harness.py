import sys

import pytest
import torch

from fastgcn_ext.profiling import timing, units
from fastgcn_ext.profiling.agreement import DisagreementError, Expected
from fastgcn_ext.profiling.memory import peak_memory
from fastgcn_ext.profiling.timing import Contender, race

CPU = torch.device("cpu")


class Clock:
    """Stands in for the timer: it moves only when a contender is called."""

    def __init__(self):
        self.now, self.calls = 0.0, []

    def contender(self, name, seconds, variant="", first=None, value=1.0):
        def call():
            is_first = name + variant not in self.calls
            self.now += first if first and is_first else seconds
            self.calls.append(name + variant)
            return [torch.full((2, 3), value)]

        return Contender(name, call, variant)


@pytest.fixture
def clock(monkeypatch):
    clock = Clock()
    monkeypatch.setattr(timing.time, "perf_counter", lambda: clock.now)
    return clock


def test_contenders_take_turns_and_first_calls_do_not_count(clock):
    field = [clock.contender("a", 0.05, first=3), clock.contender("b", 0.06, first=0.5)]
    found = race(field, CPU, budget=0.1)
    assert (found["a"].seconds, found["b"].seconds) == pytest.approx((0.05, 0.06))
    assert found["a"].first_seconds == pytest.approx(3)
    clock.calls.clear()
    race([clock.contender("a", 0.051), clock.contender("b", 0.052)], CPU, budget=1)
    assert clock.calls[4:] == ["a", "a", "b", "b"] * 4


def test_nobody_pays_for_what_a_rival_left_behind(clock):
    def slow_after_a_rival(name, seconds):
        def call():
            clock.now += seconds if clock.calls[-1:] == [name] else 0.5
            clock.calls.append(name)
            return [torch.ones(1)]

        return Contender(name, call)

    found = race([slow_after_a_rival("a", 0.05), slow_after_a_rival("b", 0.06)], CPU, budget=1)
    assert (found["a"].seconds, found["b"].seconds) == pytest.approx((0.05, 0.06))


def test_the_fastest_variant_counts_and_a_clearly_slower_one_gets_one_trial(clock):
    field = [
        clock.contender("ours", 0.05),
        clock.contender("peer", 0.3, "slow"),
        clock.contender("peer", 0.11, "close"),
        clock.contender("peer", 0.1, "fast"),
    ]
    found = race(field, CPU, budget=2)["peer"]
    assert (found.variant, found.seconds) == ("fast", pytest.approx(0.1))
    assert clock.calls.count("peerslow") == 2
    assert clock.calls.count("peerclose") > 2


def test_a_peer_far_over_the_budget_runs_once(clock):
    found = race([clock.contender("ours", 0.05), clock.contender("peer", 9)], CPU, budget=0.5)
    assert (found["peer"].seconds, found["peer"].samples) == (pytest.approx(9), 1)
    assert clock.calls.count("peer") == 1


def test_a_wrong_peer_is_never_timed(clock):
    field = [clock.contender("ours", 0.05), clock.contender("peer", 0.05, "v", value=1.01)]
    with pytest.raises(DisagreementError, match="peer v"):
        race(field, CPU, budget=1)
    excused = {}
    assert list(race(field, CPU, budget=1, excused=excused)) == ["ours"]
    assert excused["peer v"].startswith("result 0 differs in 2 rows")


def test_a_contender_runs_on_its_own_threads():
    before, seen = torch.get_num_threads(), set()

    def call():
        seen.add(torch.get_num_threads())
        return [torch.ones(1)]

    race([Contender("one", call, threads=before + 1)], CPU, budget=0)
    assert (seen, torch.get_num_threads()) == ({before + 1}, before)


@pytest.mark.parametrize("fault", [0.01, float("nan")])
def test_one_wrong_element_among_millions_is_found(fault):
    ours = torch.randn(70_000, 32)
    theirs = ours * (1 + 1e-6)
    expected = Expected()
    expected.check([ours], "ours")
    expected.check([theirs], "peer")
    theirs[69_999, 5] += fault
    with pytest.raises(DisagreementError, match="in 1 rows, first in row 69999"):
        expected.check([theirs], "peer")


def test_results_that_would_broadcast_do_not_agree():
    expected = Expected()
    expected.check([torch.ones(4, 4)], "ours")
    with pytest.raises(DisagreementError, match="shape"):
        expected.check([torch.ones(4, 1)], "peer")


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_peak_memory_sees_what_was_freed_again_and_forgets_earlier_peaks():
    torch.ones(50_000_000)
    with peak_memory(CPU) as peak:
        torch.ones(20_000_000)
    assert peak.added == pytest.approx(80e6, rel=0.1)


def test_units():
    assert [units.parse_count(text) for text in ("25", "40k", "1.5M")] == [25, 40_000, 1_500_000]
    assert [units.count(n) for n in (0, 999, 999_900, 1_234_567)] == ["0", "999", "1M", "1.23M"]
    assert [units.duration(s) for s in (2e-7, 0.0123, 1500)] == ["0.2 us", "12.3 ms", "1500 s"]
    assert units.size(1020 * 2**20) == "1020 MiB"
    with pytest.raises(ValueError, match="not a count"):
        units.parse_count("many")
