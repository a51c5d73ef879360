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
  tryCatch (skip "{\"format\":\"tiltwise-transcript\"") (throw s!"not a transcript's header: {·}")
  let version ← skip ",\"version\":" *> count
  unless version == 1 do throw s!"the transcript has version {version}; this replay reads version 1"
  let size ← skip ",\"size\":" *> count
  let given ← skip ",\"given\":" *> flag
  let shortCircuit ← skip ",\"short_circuit\":" *> flag
  let low ← skip ",\"low\":" *> nullable real
  let high ← skip ",\"high\":" *> real
  finish
  return { size, given, shortCircuit, low, high }

def attemptLine : Parser AttemptLine := do
  let index ← count
  let draw ← skip ",\"draw\":" *> count
  let state ← skip ",\"state\":" *> nullable label
  let x ← skip ",\"x\":" *> label
  let low ← skip ",\"low\":" *> real
  let high ← skip ",\"high\":" *> real
  let n ← skip ",\"n\":" *> count
  if n > maxCount then throw s!"n is {n}, above the limit of {maxCount}"
  let u ← skip ",\"u\":" *> real
  let w ← skip ",\"w\":" *> reals n
  let accepted ← skip ",\"accepted\":" *> flag
  let surplus ← skip ",\"surplus\":" *> flag
  finish
  return { index, draw, state, x, low, high, n, u, w, accepted, surplus }

def outputLine : Parser OutputLine := do
  let draw ← count
  let x ← skip ",\"x\":" *> label
  let attempts ← skip ",\"attempts\":" *> count
  let charge ← skip ",\"charge\":" *> count
  finish
  return { draw, x, attempts, charge }

def closingLine : Parser Totals := do
  let draws ← skip ",\"draws\":" *> count
  let attempts ← skip ",\"attempts\":" *> count
  let charge ← skip ",\"charge\":" *> count
  let surplus ← skip ",\"surplus\":" *> count
  let calls ← skip ",\"calls\":" *> count
  finish
  return { draws, attempts, charge, surplus, calls }

def line : Parser Line := do
  if ← skip? "{\"attempt\":" then .attempt <$> attemptLine
  else if ← skip? "{\"output\":" then .output <$> outputLine
  else if ← skip? "{\"end\":true" then .closing <$> closingLine
  else expected "an attempt, an output or the closing line"

end Parser
end Tiltwise.Replay
