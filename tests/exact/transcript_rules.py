"""The rules of docs/transcripts.md, written plainly in rational arithmetic."""

import json
import re
from fractions import Fraction

KEYS = {
    "format": ["format", "version", "size", "given", "short_circuit", "low", "high"],
    "attempt": [
        "attempt",
        "draw",
        "state",
        "x",
        "low",
        "high",
        "n",
        "u",
        "w",
        "accepted",
        "surplus",
    ],
    "output": ["output", "x", "attempts", "charge"],
    "end": ["end", "draws", "attempts", "charge", "surplus", "calls"],
}


def exact_decision(low, high, w, u):
    """Whether these estimates accept, and how many of them a short circuit evaluates."""
    low, high, product = Fraction(low), Fraction(high), Fraction(1)
    for used, value in enumerate(w, start=1):
        product *= (Fraction(value) - low) / (high - low)
        if product < Fraction(u):
            return False, used
    return True, len(w)


def real(text):
    assert float.fromhex(text).hex() == text
    return float.fromhex(text)


def parse(text):
    assert text.endswith("\n")
    lines = [json.loads(line) for line in text.splitlines()]
    for line, written in zip(lines, text.splitlines(), strict=True):
        assert list(line) == KEYS[next(iter(line))]
        assert json.dumps(line, separators=(",", ":")) == written
    return lines


def check_attempt(line, header):
    low, high, u = (real(line[key]) for key in ("low", "high", "u"))
    w = [real(value) for value in line["w"]]
    assert header["low"] in (None, line["low"]) and header["high"] == line["high"]
    assert 0 < u <= 1 and all(low <= value <= high for value in w) and len(w) <= line["n"]
    assert (line["state"] is not None) is header["given"]
    assert re.fullmatch("[a-z0-9.+: -]{0,256}", line["x"])
    accepted, stop = exact_decision(low, high, w, u)
    assert line["accepted"] is accepted
    assert len(w) == (stop if header["short_circuit"] and not accepted else line["n"])


def replay(text):
    """Check a whole transcript. Returns its attempts, its outputs and its closing line."""
    header, *body, end = parse(text)
    attempts, outputs, tries = [], [], []
    for line in body:
        if tries and tries[-1]["accepted"]:
            charge = sum(attempt["n"] for attempt in tries)
            assert list(line.values()) == [len(outputs), tries[-1]["x"], len(tries), charge]
            outputs.append(line)
            tries = []
            continue
        check_attempt(line, header)
        assert line["attempt"] == len(attempts)
        if attempts and attempts[-1]["draw"] == line["draw"]:
            assert attempts[-1]["state"] == line["state"]
        attempts.append(line)
        assert line["draw"] == len(outputs) - line["surplus"]
        if line["surplus"]:
            assert not tries and (header["given"] or len(outputs) == header["size"])
        else:
            tries.append(line)
    assert not tries and len(outputs) == header["size"]
    assert end == {
        "end": True,
        "draws": header["size"],
        "attempts": sum(output["attempts"] for output in outputs),
        "charge": sum(output["charge"] for output in outputs),
        "surplus": sum(attempt["surplus"] for attempt in attempts),
        "calls": sum(len(attempt["w"]) for attempt in attempts),
    }
    return attempts, outputs, end
