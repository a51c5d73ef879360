import Tiltwise.Replay.Check

/-!
# The replay program

`replay < transcript.jsonl` prints one line, and exits with 0 if every step agrees and 1 if not.
-/

def main : IO UInt32 := do
  match ← Tiltwise.Replay.check (← IO.getStdin) with
  | .ok t =>
    IO.println s!"every step agrees: draws {t.draws}, attempts {t.attempts}, charge {t.charge}, \
      surplus {t.surplus}, calls {t.calls}"
    return 0
  | .error reason =>
    IO.println reason
    return 1
