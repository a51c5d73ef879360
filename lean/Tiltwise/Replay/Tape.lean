import Tiltwise.Sampler

/-!
# Running the sampler on recorded numbers

`Recording.rerun` is the proved sampler, in exact rational arithmetic, with its random numbers read
from a recording. `Recording.replay` gives the same answer in time linear in the number of
estimates; `Tiltwise.Statements.Replay` proves that.
-/

namespace Tiltwise.Replay

/-- The numbers that one attempt drew. -/
structure Recording where
  x : String
  low : Rat
  high : Rat
  n : Nat
  u : Rat
  w : List Rat
  shortCircuit : Bool

/-- A computation that reads estimates from a tape, and fails if the tape runs out. -/
abbrev Tape := StateT (List Rat) Option

def Tape.next : Tape Rat
  | [] => none
  | w :: rest => some (w, rest)

namespace Recording

/-- The sampler whose random numbers are the recorded ones. Its noise is the estimate itself. -/
def sampler (r : Recording) : Sampler Tape Rat String Rat where
  estimate _ w := w
  low _ := r.low
  high := r.high
  propose := pure r.x
  poisson _ := pure r.n
  uniform := pure r.u
  noise := Tape.next
  shortCircuit := r.shortCircuit

/-- The sampler's verdict, or `none` if it asks for more estimates than were recorded. -/
def rerun (r : Recording) : Option Verdict := (r.sampler.judge r.x).run' r.w

/-! ## Long attempts

An exact product grows with each factor, so `rerun` takes quadratic time. An enclosure of fixed
width settles every comparison except a near tie, and for those `replay` falls back on `rerun`. -/

/-- Products are held as multiples of `1 / scale`. That is fine enough to see the smallest `u`,
`2⁻¹⁰⁷⁴`, change by the factor nearest to 1, which is about `2⁻²⁰⁹⁹` below it. -/
def scale : Nat := 1 <<< 3300

/-- Whether `bar ≤ t`, if knowing `floor ≤ t ≤ floor + slack` settles it. -/
def clears? (bar : Rat) (floor : Int) (slack : Nat) : Option Bool :=
  if bar ≤ floor then some true else if (floor + slack : Int) < bar then some false else none

/-- `Sampler.coin` on an enclosure of the scaled product, with `bar` the scaled `u`. The outer
`none` means that the enclosure left a comparison open. -/
def enclosedCoin (r : Recording) (bar : Rat) :
    (left : Nat) → (floor : Int) → (slack : Nat) → List Rat → Option (Option Verdict)
  | 0, floor, slack, _ => (clears? bar floor slack).map fun accepted => some ⟨accepted, r.n, r.n⟩
  | left + 1, floor, slack, tape =>
    match if r.shortCircuit then clears? bar floor slack else some true, tape with
    | none, _ => none
    | some false, _ => some (some ⟨false, r.n, r.n - (left + 1)⟩)
    | some true, [] => some none
    | some true, w :: rest =>
      let factor := r.sampler.factor r.x w
      if 0 ≤ factor ∧ factor ≤ 1 then
        r.enclosedCoin bar left (floor * factor).floor (slack + 1) rest
      else none

/-- The same as `rerun`, and faster on long attempts. -/
def replay (r : Recording) : Option Verdict :=
  if r.w.length ≤ 64 then r.rerun
  else match r.enclosedCoin (r.u * scale) r.n scale 0 r.w with
    | some verdict => verdict
    | none => r.rerun

end Recording
end Tiltwise.Replay
