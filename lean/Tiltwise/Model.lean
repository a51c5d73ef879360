import Tiltwise.Foundation.Law.Defs
import Tiltwise.Sampler

/-!
# The sampler as a probability law

The definitions in which the theorems are stated: first for the program, then for an infinite
stream of attempts.
-/

noncomputable section
namespace Tiltwise
open ENNReal

variable {S X A : Type}

/-- The law of the first accepted proposal, with no limit on the number of attempts. -/
def firstAccepted (once : Law (Attempt X)) : Law X where
  lintegral f := ⨆ n, ∫⁻ run, run.output.elim 0 f ∂retry once n {}

/-- An estimator over the reals, with the laws `Q` of the proposal and `ν` of the noise. -/
structure Model (X A : Type) extends Estimator ℝ X A where
  proposal : Law X
  noise : Law A
  shortCircuit : Bool

/-- The random numbers behind one attempt: `x`, `N`, `z₀, z₁, …` and `U`. -/
structure Draw (X A : Type) where
  proposal : X
  count : Nat
  noise : Nat → A
  uniform : ℝ

namespace Model
variable (M : Model X A)

/-- The sampler, drawing from the true laws. -/
def sampler : Sampler Law ℝ X A :=
  { M with propose := M.proposal, poisson := .poisson, uniform := .uniform }

/-- `w x`, the mean of the estimates at `x`. -/
def logWeight (x : X) : ℝ := M.noise.mean (M.estimate x)

/-- The law of one attempt. -/
def once : Law (Attempt X) := attempt M.proposal M.sampler.judge

/-- `p`, the chance that one attempt accepts. -/
def acceptance : ℝ := (M.once.prob (·.accepted)).toReal

/-- The law of a run of at most `n` attempts. -/
def run (n : Nat) : Law (Run X) := retry M.once n {}

/-- The chance that the first `n` attempts all fail. -/
def failure (n : Nat) : ℝ≥0∞ := (M.run n).prob (·.output = none)

/-- The chance of never succeeding: the infimum over `n` of that of failing `n` times. -/
def neverSucceeds : ℝ≥0∞ := sInf fun c => ∃ n, c = M.failure n

/-- The law of the sampler's output. -/
def output : Law X := firstAccepted M.once

/-- The mean of the sum of `N` over all attempts, the successful one included. -/
def expectedCharge : ℝ≥0∞ := ⨆ n, ∫⁻ run, (run.charge : Nat) ∂M.run n

/-- The mean of `high - low x` over proposals. It may be infinite. -/
def meanRate : ℝ≥0∞ := ∫⁻ x, ofReal (M.rate x) ∂M.proposal

/-! ## A stream of attempts -/

/-- Given `x`, draw `N`, the noise and `U` independently. -/
def drawAt [MeasurableSpace A] (x : X) : Law (Draw X A) := do
  let n ← Law.poisson (M.rate x)
  let z ← M.noise.iid
  let u ← Law.uniform
  pure ⟨x, n, z, u⟩

/-- The law of all the random numbers of one attempt. -/
def draw [MeasurableSpace A] : Law (Draw X A) := M.proposal >>= M.drawAt

/-- `U` is at most the product of the first `N` factors. -/
abbrev Accepts (d : Draw X A) : Prop :=
  d.uniform ≤ prod (fun i => M.factor d.proposal (d.noise i)) d.count

/-- The first accepted proposal in the stream `ω`, or `x₀` if there is none. -/
def streamOutput (x₀ : X) (ω : Nat → Draw X A) : X :=
  atFirst (fun n => M.Accepts (ω n)) (fun n => (ω n).proposal) x₀

/-- The sum of `N` over the attempts that no success comes before. -/
def streamCharge (ω : Nat → Draw X A) : ℝ≥0∞ :=
  ∑' n, 𝟙[∀ i < n, ¬M.Accepts (ω i)] * (ω n).count

end Model

variable [MeasurableSpace S] [MeasurableSpace X] [MeasurableSpace A]

/-- The product σ-algebra. -/
instance : MeasurableSpace (Draw X A) := .generate fun C =>
  ∃ B, MeasurableSet B ∧ C = fun d => B (((d.proposal, d.count), d.noise), d.uniform)

/-- The law of an infinite stream of independent attempts. -/
def Model.stream (M : Model X A) : Law (Nat → Draw X A) := M.draw.iid

/-! ## The hypotheses -/

/-- All that is assumed of a model. -/
structure Model.Valid (M : Model X A) : Prop where
  isProb_proposal : M.proposal.IsProb
  isProb_noise : M.noise.IsProb
  measurable_estimate : Measurable fun p : X × A => M.estimate p.1 p.2
  measurable_low : Measurable M.low
  low_le (x : X) (z : A) : M.low x ≤ M.estimate x z
  le_high (x : X) (z : A) : M.estimate x z ≤ M.high

/-- A valid model for each state `s`, depending measurably on it. -/
structure Model.ValidFamily (M : S → Model X A) : Prop where
  valid (s : S) : (M s).Valid
  isMarkov_proposal : Law.IsMarkov fun s => (M s).proposal
  isMarkov_noise : Law.IsMarkov fun s => (M s).noise
  measurable_estimate : Measurable fun p : (S × X) × A => (M p.1.1).estimate p.1.2 p.2

end Tiltwise
