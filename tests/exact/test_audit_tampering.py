"""A transcript that is edited, reordered, cut short or out of range fails, naming the line."""

import gzip
import json
import math
from itertools import combinations
from pathlib import Path

import pytest
import transcript_rules
from hypothesis import given
from hypothesis import strategies as st
from rejection_models import examples

from tiltwise.exact.audit import audit

SAMPLE = Path(__file__).with_name("audit_sample_v1.jsonl").read_text()
WITH_STATES = Path(__file__).with_name("transcript_v1.jsonl").read_text()
LINES = SAMPLE.splitlines(keepends=True)


@pytest.fixture(scope="module")
def check(tmp_path_factory):
    path = tmp_path_factory.mktemp("tampering") / "run.jsonl"

    def check(content):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return audit(path)

    return check


def written(lines):
    return "".join(json.dumps(line, separators=(",", ":")) + "\n" for line in lines)


def edited(text, number, **changes):
    lines = [json.loads(line) for line in text.splitlines()]
    lines[number - 1] |= changes
    return written(lines)


def assert_refused(verdict, number, cause=""):
    assert not verdict
    assert verdict.message.startswith(f"line {number}: ") and cause in verdict.message


HALF, ONE, FIVE, ZERO = (0.5).hex(), (1.0).hex(), (5.0).hex(), (0.0).hex()


@pytest.mark.parametrize(
    ("number", "changes", "cause"),
    [
        (1, {"format": "other"}, "not a transcript"),
        (1, {"version": 2}, "has version 2"),
        (1, {"size": 0}, "at least 1"),
        (1, {"low": ONE}, "below high"),
        (2, {"accepted": True}, "accepted is true, but the replay gives false"),
        (3, {"accepted": False}, "accepted is false, but the replay gives true"),
        (3, {"accepted": 1}, "true or false"),
        (3, {"accepted": "true"}, "true or false"),
        (3, {"u": math.nextafter(0.5, 1).hex()}, "the length of w is 2, but the replay gives 1"),
        (3, {"w": [ZERO, math.nextafter(1, 0).hex()]}, "accepted is true"),
        (3, {"w": [ZERO]}, "needs more"),
        (3, {"w": [ZERO, ONE, ONE]}, "more than n = 2"),
        (3, {"w": [ZERO, math.nextafter(1, 2).hex()]}, "w[1] is outside its bounds"),
        (2, {"w": [math.nextafter(-1, -2).hex()]}, "w[0] is outside its bounds"),
        (2, {"u": FIVE}, "u is outside"),
        (5, {"u": ZERO}, "u is outside"),
        (5, {"u": "-" + HALF}, "u is outside"),
        (2, {"u": "nan"}, "finite"),
        (2, {"w": ["-inf"]}, "finite"),
        (2, {"u": 0.5}, "column"),
        (2, {"u": "0x1.8p-1"}, "13 hexadecimal digits"),
        (2, {"u": "0x1.0000000000000p-999999999999"}, "no double has the exponent"),
        (2, {"u": "0x1.0000000000000p+1024"}, "no double has the exponent"),
        (2, {"u": "0x1.0000000000000p-" + "9" * 100_000}, "too large"),
        (2, {"n": 2**20 + 1}, "above the limit"),
        (2, {"n": 2**63}, "too large"),
        (2, {"n": 2**64 + 3}, "too large"),
        (2, {"n": -1}, "a count"),
        (2, {"n": 3.0}, "column"),
        (2, {"high": FIVE}, "high differs"),
        (2, {"low": "-" + FIVE}, "low differs"),
        (2, {"attempt": 1}, "attempt is 1"),
        (2, {"draw": 1}, "draw is 1"),
        (2, {"state": "1"}, "null exactly when"),
        (2, {"surplus": True}, "surplus is true"),
        (2, {"x": "a" * 257}, "longer than 256"),
        (2, {"extra": 1}, "expected }"),
        (4, {"x": "7"}, "not the first accepted proposal"),
        (4, {"output": 1}, "output is 1"),
        (4, {"attempts": 1}, "attempts is 1, but the replay gives 2"),
        (4, {"charge": 3}, "charge is 3, but the replay gives 5"),
        (5, {"draw": 0, "surplus": True}, "only the last draw"),
        (7, {"surplus": False}, "expected the closing line"),
        *((8, {key: 9}, f"{key} is 9") for key in ("draws", "attempts", "charge", "surplus")),
        (8, {"calls": 3}, "calls is 3, but the replay gives 4"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_an_edit_is_refused_at_its_line_with_its_cause(check, number, changes, cause):
    assert_refused(check(edited(SAMPLE, number, **changes)), number, cause)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"state": "0"}, "state changes"),
        ({"state": None}, "null exactly when"),
        ({"low": FIVE}, "low is above high"),
        ({"low": (1.5).hex(), "n": 1, "w": [(1.5).hex()]}, "n must be 0"),
    ],
)
def test_states_and_local_bounds_are_checked(check, changes, cause):
    assert_refused(check(edited(WITH_STATES, 3, **changes)), 3, cause)


@pytest.mark.parametrize(
    ("number", "changes", "shows_at"),
    [
        (1, {"size": 2**63 - 1}, 7),
        (1, {"size": 1}, 5),
        (1, {"short_circuit": False}, 2),
        (2, {"n": 2**20}, 4),
        (3, {"x": "5"}, 4),
    ],
)
def test_an_edit_that_fits_its_own_line_fails_where_it_shows(check, number, changes, shows_at):
    assert_refused(check(edited(SAMPLE, number, **changes)), shows_at)


def test_lines_may_not_be_swapped_dropped_or_repeated(check):
    for i, j in combinations(range(len(LINES)), 2):
        swapped = list(LINES)
        swapped[i], swapped[j] = LINES[j], LINES[i]
        assert_refused(check("".join(swapped)), i + 1)
    for i in range(len(LINES)):
        assert_refused(check("".join(LINES[:i] + LINES[i + 1 :])), i + 1)
        assert_refused(check("".join(LINES[: i + 1] + LINES[i:])), i + 2)


def test_a_file_cut_short_is_refused(check):
    assert_refused(check(""), 1, "empty")
    for number in range(2, len(LINES) + 1):
        before, line = "".join(LINES[: number - 1]), LINES[number - 1]
        for kept in 0, 20, len(line) - 2:
            assert_refused(check(before + line[:kept]), number, "cut short")
        assert_refused(check(before[:-1]), number, "cut short")


@pytest.mark.parametrize("ending", ["", "\n\n", "\n\n\n"])
def test_line_feeds_after_the_closing_line_do_not_matter(check, ending):
    assert check(SAMPLE[:-1] + ending) == check(SAMPLE)
    assert_refused(check(edited(SAMPLE, 8, calls=3)[:-1] + ending), 8, "calls is 3")


@pytest.mark.parametrize("number", [1, 2, 4, 8])
def test_keys_out_of_order_are_refused_as_such(check, number):
    lines = [json.loads(line) for line in LINES]
    items = list(lines[number - 1].items())
    for moved in sorted(items), items[::-1], [*items[:-2], items[-1], items[-2]]:
        lines[number - 1] = dict(moved)
        assert_refused(check(written(lines)), number, "out of order")


@pytest.mark.parametrize(
    ("content", "number", "cause"),
    [
        (lambda: SAMPLE.replace("\n", "\r\n"), 1, "line endings"),
        (lambda: SAMPLE.replace("\n", "\r"), 1, "line endings"),
        (lambda: SAMPLE.encode("utf-8-sig"), 1, "byte-order mark"),
        (lambda: SAMPLE.encode("utf-16"), 1, "UTF-16"),
        (lambda: gzip.compress(SAMPLE.encode(), mtime=0), 1, "compression"),
        (lambda: SAMPLE.replace(":", ": "), 1, "reformatted"),
        (lambda: SAMPLE.replace('"n":3', '"n":03'), 2, "leading zero"),
        (lambda: SAMPLE + "\n0", 10, "nothing may follow"),
        (lambda: SAMPLE.replace("\n", "\n\n"), 2, "blank"),
        (lambda: SAMPLE.replace(',"n":3', ""), 2, '"n":'),
        (lambda: SAMPLE + SAMPLE, 9, "nothing may follow"),
        (lambda: LINES[0] + "0" * (2**25 + 1), 2, "longer than"),
    ],
)
def test_a_damaged_file_is_refused_with_its_cause(check, content, number, cause):
    assert_refused(check(content()), number, cause)


def one_draw(attempts, low, high, short_circuit):
    """A transcript of one draw, from each attempt's N, U and estimates. The last is accepted."""
    header = json.loads(LINES[0]) | {"size": 1, "short_circuit": short_circuit}
    bounds, template = {"low": low.hex(), "high": high.hex()}, json.loads(LINES[1])
    lines = [
        template | bounds | {"attempt": i, "n": n, "u": u.hex(), "w": [v.hex() for v in w]}
        for i, (n, u, w) in enumerate(attempts)
    ]
    lines[-1]["accepted"] = True
    totals = {"attempts": len(lines), "charge": sum(line["n"] for line in lines)}
    calls = sum(len(line["w"]) for line in lines)
    output = {"output": 0, "x": template["x"], **totals}
    end = {"end": True, "draws": 1, **totals, "surplus": 0, "calls": calls}
    return written([header | bounds, *lines, output, end])


@pytest.mark.parametrize("short_circuit", [True, False])
def test_a_tie_that_rounding_cannot_settle_is_still_exact(check, short_circuit):
    w = [1.0, 2.25] + [3.0] * 100  # 1/3 is not a binary fraction, yet the product is 1/4
    assert check(one_draw([(102, 0.25, w)], 0.0, 3.0, short_circuit))
    assert_refused(check(one_draw([(102, math.nextafter(0.25, 1), w)], 0.0, 3.0, short_circuit)), 2)


def test_one_draw_may_span_many_buffers(check):
    attempts = [(1, 0.5, [0.0])] * 20_000 + [(0, 1.0, [])]
    assert "attempts 20001," in check(one_draw(attempts, 0.0, 1.0, True)).message


def follows_the_rules(text):
    try:
        transcript_rules.replay(text)
    except AssertionError:
        return False
    return True


@examples(150)
@given(st.data())
def test_lean_and_the_written_rules_agree_on_edits(check, data):
    """Give one field of an attempt the value that it has in another, which may be consistent."""
    lines = [json.loads(line) for line in WITH_STATES.splitlines()]
    attempts = st.sampled_from([i for i, line in enumerate(lines) if "attempt" in line])
    target, source = data.draw(attempts), lines[data.draw(attempts)]
    key = data.draw(st.sampled_from(sorted(source)))
    text = edited(WITH_STATES, target + 1, **{key: source[key]})
    assert check(text).passed is follows_the_rules(text)
