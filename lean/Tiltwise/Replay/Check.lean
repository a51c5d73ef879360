import Tiltwise.Replay.Input
import Tiltwise.Replay.Tape

/-!
# Checking a transcript

Each decision is the sampler's own (`Recording.replay`), and each draw is the sampler's own loop
(`retry`) over those decisions. The rest is range checks and counting.
-/

namespace Tiltwise.Replay

@[noinline]
def expectEq {α : Type} [BEq α] [ToString α] (key : String) (recorded replayed : α) : ReadM Unit :=
  unless recorded == replayed do refuse s!"{key} is {recorded}, but the replay gives {replayed}"

/-- The hypotheses of the theorem, as far as one line can show them. -/
def checkRanges (header : Header) (a : AttemptLine) : ReadM Unit := do
  unless a.high == header.high do refuse "high differs from the header's"
  unless header.low.all (· == a.low) do refuse "low differs from the header's"
  unless a.low ≤ a.high do refuse "low is above high"
  if a.low == a.high && a.n != 0 then refuse "n must be 0 where low equals high"
  unless 0 < a.u && a.u ≤ 1 do refuse "u is outside (0, 1]"
  if let some i := a.w.findIdx? fun w => !(a.low ≤ w && w ≤ a.high) then
    refuse s!"w[{i}] is outside its bounds"

/-- Run the sampler on the line's numbers, and compare. -/
def checkDecision (header : Header) (a : AttemptLine) : ReadM (Attempt String) := do
  checkRanges header a
  let some verdict := Recording.replay { a with shortCircuit := header.shortCircuit }
    | refuse s!"w has {a.w.length} estimates, but the replay needs more"
  expectEq "the length of w" a.w.length verdict.calls
  expectEq "accepted" a.accepted verdict.accepted
  return { verdict with proposal := a.x }

/-! ## The order of the lines -/

structure Progress where
  /-- The line that has been read and not yet checked. -/
  next : Option Line := none
  /-- The number of attempt lines so far. -/
  index : Nat := 0
  /-- The state of the current draw, once one of its attempts has shown it. -/
  state : Option String := none
  totals : Totals := {}

abbrev CheckM := StateRefT Progress ReadM

def peekLine : CheckM Line := do
  if let some line := (← get).next then return line
  let line ← parseLine Parser.line
  modify fun progress => { progress with next := some line }
  return line

def takeLine : CheckM Line := peekLine <* modify fun progress => { progress with next := none }

def addToTotals (add : Totals → Totals) : CheckM Unit :=
  modify fun progress => { progress with totals := add progress.totals }

def checkAttempt (header : Header) (draw : Nat) (surplus : Bool) : CheckM (Attempt String) := do
  let .attempt a ← takeLine | refuse s!"expected an attempt: draw {draw} has no accepted one yet"
  let { index, state, .. } ← get
  expectEq "attempt" a.index index
  expectEq "draw" a.draw draw
  expectEq "surplus" a.surplus surplus
  unless a.state.isSome == header.given do refuse "state must be null exactly when given is false"
  unless state.isNone || state == a.state do refuse "state changes within a draw"
  modify fun progress => { progress with index := index + 1, state := a.state }
  checkDecision header a

def checkOutput (draw : Nat) (run : Run String) : CheckM Unit := do
  let .output o ← takeLine | refuse s!"expected the output of draw {draw}, after its first success"
  expectEq "output" o.draw draw
  unless run.output == some o.x do refuse "x is not the first accepted proposal"
  expectEq "attempts" o.attempts run.attempts
  expectEq "charge" o.charge run.charge

def checkSurplus (header : Header) (draw : Nat) : CheckM Unit := do
  while (← peekLine) matches .attempt { surplus := true, .. } do
    unless header.given || draw + 1 == header.size do
      refuse "without given, only the last draw can have surplus"
    let a ← checkAttempt header draw (surplus := true)
    addToTotals fun t => { t with surplus := t.surplus + 1, calls := t.calls + a.calls }

/-- More attempts than any file holds. -/
@[noinline] def attemptLimit : Nat := 2 ^ 62

def checkDraw (header : Header) (draw : Nat) : CheckM Unit := do
  modify fun progress => { progress with state := none }
  let run ← retry (checkAttempt header draw (surplus := false)) attemptLimit {}
  checkOutput draw run
  addToTotals fun t => { t with
    draws := t.draws + 1
    attempts := t.attempts + run.attempts
    charge := t.charge + run.charge
    calls := t.calls + run.calls }
  checkSurplus header draw

def checkClosing : CheckM Totals := do
  let .closing recorded ← takeLine | refuse "expected the closing line, after the last draw"
  let { totals, .. } ← get
  expectEq "draws" recorded.draws totals.draws
  expectEq "attempts" recorded.attempts totals.attempts
  expectEq "charge" recorded.charge totals.charge
  expectEq "surplus" recorded.surplus totals.surplus
  expectEq "calls" recorded.calls totals.calls
  expectEndOfFile
  return totals

def checkTranscript : CheckM Totals := do
  let header ← parseLine Parser.header
  if header.size == 0 then refuse "size must be at least 1"
  unless header.low.all (· < header.high) do refuse "low must be below high"
  for draw in [0:header.size] do
    checkDraw header draw
  checkClosing

/-- The totals of the transcript in `stream`, or why it is refused. -/
def check (stream : IO.FS.Stream) : IO (Except String Totals) :=
  (checkTranscript.run' {} |>.run' { stream }).run

end Tiltwise.Replay
