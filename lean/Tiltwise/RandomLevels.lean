import Tiltwise.Model

/-!
# Random levels

A model can be solved at ever finer levels, and its log likelihoods converge. Screen prior draws
with coarse solves, then decide the survivors with the Poisson coin, each estimate solving at a
random level. The definitions are here; the theorems are in `Tiltwise.Statements.RandomLevels`.
-/

noncomputable section
namespace Tiltwise
open Real (exp)

/-- The sequence `s` converges to `a`. -/
def Tendsto (s : Nat → ℝ) (a : ℝ) : Prop :=
  ∀ ε, 0 < ε → ∃ N, ∀ n, N ≤ n → a - ε ≤ s n ∧ s n ≤ a + ε

/-- A prior, log likelihoods that converge, and bounds on them. -/
structure Levels (X : Type) where
  prior : Law X
  /-- The log likelihood `l` levels past the last one used for screening, which may depend on `x`.
  Any other sequence with the same limit will do. -/
  logLik : Nat → X → ℝ
  /-- The log likelihood of the infinitely fine model. -/
  limit : X → ℝ
  /-- A bound on the change from `logLik l` to `logLik (l + 1)`. -/
  bound : Nat → X → ℝ
  /-- The sum of those bounds. -/
  total : X → ℝ
  /-- Cheaper upper bounds on the log likelihood, tried in order. -/
  ceilings : List (X → ℝ)
  /-- A constant upper bound. -/
  peak : ℝ

namespace Levels
variable {X : Type} (L : Levels X)

def change (l : Nat) (x : X) : ℝ := L.logLik (l + 1) x - L.logLik l x

/-- `bound 0 x + … + bound (l - 1) x`. -/
def cumulative (x : X) : Nat → ℝ
  | 0 => 0
  | l + 1 => cumulative x l + L.bound l x

/-- The level that the uniform number `z` picks: `l` with probability `bound l x / total x`. -/
def level (x : X) (z : ℝ) : Nat := atFirst (fun l => z ≤ L.cumulative x (l + 1) / L.total x) id 0

/-- `W = b Δ / bₗ - b` at the level picked. -/
def estimate (x : X) (z : ℝ) : ℝ :=
  L.total x * (L.change (L.level x z) x / L.bound (L.level x z) x) - L.total x

/-- The upper bound on the limit that screening ends with. -/
def envelope (x : X) : ℝ := L.logLik 0 x + L.total x

/-- Early rejection: test one uniform number against each ceiling and then the envelope, stopping
at the first test that fails. -/
def screen (x : X) : Law Verdict := do
  let u ← Law.uniform
  let accepted := (L.ceilings ++ [L.envelope]).all fun c => u ≤ exp (c x - L.peak)
  pure { accepted, charge := 0, calls := 0 }

/-- Poisson rejection, proposing the first prior draw that survives screening. -/
def model (shortCircuit : Bool) : Model X ℝ where
  proposal := firstAccepted (attempt L.prior L.screen)
  noise := .uniform
  estimate := L.estimate
  low x := -2 * L.total x
  high := 0
  shortCircuit := shortCircuit

/-- All that is assumed. -/
structure Valid [MeasurableSpace X] : Prop where
  isProb_prior : L.prior.IsProb
  measurable_logLik (l : Nat) : Measurable (L.logLik l)
  measurable_bound (l : Nat) : Measurable (L.bound l)
  measurable_total : Measurable L.total
  change_le (l : Nat) (x : X) : -L.bound l x ≤ L.change l x ∧ L.change l x ≤ L.bound l x
  tendsto_logLik (x : X) : Tendsto (L.logLik · x) (L.limit x)
  tendsto_cumulative (x : X) : Tendsto (L.cumulative x) (L.total x)
  le_ceiling : ∀ c ∈ L.ceilings, ∀ x, L.envelope x ≤ c x
  le_peak (x : X) : L.envelope x ≤ L.peak

end Levels
end Tiltwise
