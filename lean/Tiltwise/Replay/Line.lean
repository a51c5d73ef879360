import Tiltwise.Replay.Parser

/-!
# The lines of a transcript

Version 1 of the format in docs/transcripts.md.
-/

namespace Tiltwise.Replay

/-- The largest Poisson count. -/
def maxCount : Nat := 2 ^ 20

/-- Longer than any line with `maxCount` estimates. -/
def maxLineBytes : Nat := 32 * maxCount

structure Header where
  size : Nat
  given : Bool
  shortCircuit : Bool
  low : Option Rat
  high : Rat

structure AttemptLine where
  index : Nat
  draw : Nat
  state : Option String
  x : String
  low : Rat
  high : Rat
  n : Nat
  u : Rat
  w : List Rat
  accepted : Bool
  surplus : Bool

structure OutputLine where
  draw : Nat
  x : String
  attempts : Nat
  charge : Nat

structure Totals where
  draws : Nat := 0
  attempts : Nat := 0
  charge : Nat := 0
  surplus : Nat := 0
  calls : Nat := 0

/-- Any line after the header. -/
inductive Line
  | attempt (line : AttemptLine)
  | output (line : OutputLine)
  | closing (totals : Totals)

namespace Parser

def header : Parser Header := do
  tryCatch (skip "{\"format\":\"tiltwise-transcript\"") fun reason => do
    if ← holds ",\"format\":\"tiltwise-transcript\"" then refuseIfMoved "format"
    throw s!"not a transcript's header: {reason}"
  let version ← key ",\"version\":" *> count
  unless version == 1 do throw s!"the transcript has version {version}; this replay reads version 1"
  let size ← key ",\"size\":" *> count
  let given ← key ",\"given\":" *> flag
  let shortCircuit ← key ",\"short_circuit\":" *> flag
  let low ← key ",\"low\":" *> nullable real
  let high ← key ",\"high\":" *> real
  finish
  return { size, given, shortCircuit, low, high }

def attemptLine : Parser AttemptLine := do
  let index ← count
  let draw ← key ",\"draw\":" *> count
  let state ← key ",\"state\":" *> nullable label
  let x ← key ",\"x\":" *> label
  let low ← key ",\"low\":" *> real
  let high ← key ",\"high\":" *> real
  let n ← key ",\"n\":" *> count
  if n > maxCount then throw s!"n is {n}, above the limit of {maxCount}"
  let u ← key ",\"u\":" *> real
  let w ← key ",\"w\":" *> reals n
  let accepted ← key ",\"accepted\":" *> flag
  let surplus ← key ",\"surplus\":" *> flag
  finish
  return { index, draw, state, x, low, high, n, u, w, accepted, surplus }

def outputLine : Parser OutputLine := do
  let draw ← count
  let x ← key ",\"x\":" *> label
  let attempts ← key ",\"attempts\":" *> count
  let charge ← key ",\"charge\":" *> count
  finish
  return { draw, x, attempts, charge }

def closingLine : Parser Totals := do
  let draws ← key ",\"draws\":" *> count
  let attempts ← key ",\"attempts\":" *> count
  let charge ← key ",\"charge\":" *> count
  let surplus ← key ",\"surplus\":" *> count
  let calls ← key ",\"calls\":" *> count
  finish
  return { draws, attempts, charge, surplus, calls }

def line : Parser Line := do
  if ← skip? "{\"attempt\":" then .attempt <$> attemptLine
  else if ← skip? "{\"output\":" then .output <$> outputLine
  else if ← skip? "{\"end\":true" then .closing <$> closingLine
  else
    for name in ["attempt", "output", "end"] do
      if ← holds s!",\"{name}\":" then refuseIfMoved name
    expected "an attempt, an output or the closing line"

end Parser
end Tiltwise.Replay
