import Tiltwise.Proofs.RandomLevels

/-!
# Exact draws from the infinitely fine posterior

The words are defined in `Tiltwise.RandomLevels`. That a given solver's bounds satisfy
`Levels.Valid` is an assumption here, not a theorem.
-/

namespace Tiltwise.Levels
open ENNReal Law

variable {X : Type} [MeasurableSpace X] {L : Levels X}

/-- The estimate lies in `[-2 b, 0]`. -/
theorem estimate_mem (H : L.Valid) (x : X) (z : ℝ) :
    -2 * L.total x ≤ L.estimate x z ∧ L.estimate x z ≤ 0 :=
  H.estimate_mem x z

/-- Its mean is the whole telescoping sum, less `b`. -/
theorem mean_estimate (H : L.Valid) (x : X) :
    uniform.mean (L.estimate x) = L.limit x - (L.logLik 0 x + L.total x) :=
  H.mean_estimate x

/-- Screening, early rejection included, tilts the prior by the envelope. -/
theorem proposal_same_tilted (H : L.Valid) (shortCircuit : Bool) :
    (L.model shortCircuit).proposal.Same (L.prior.tilted L.envelope) :=
  H.screened_same_tilted

/-- So every theorem of `Tiltwise.Statements.Rejection` applies. -/
theorem valid_model (H : L.Valid) (shortCircuit : Bool) : (L.model shortCircuit).Valid :=
  H.model shortCircuit

/-- **The random-level theorem.** The output is the posterior of the infinitely fine model. -/
theorem output_same_posterior (H : L.Valid) (shortCircuit : Bool) :
    (L.model shortCircuit).output.Same (L.prior.tilted L.limit) :=
  H.output_same_posterior shortCircuit

/-- The mean count times the mean cost of one estimate is `2 Σ bₗ costₗ`. Nothing is claimed about
the variance, which may be infinite. -/
theorem rate_mul_mean_cost (H : L.Valid) (shortCircuit : Bool) (x : X) (cost : Nat → ℝ≥0∞) :
    ofReal ((L.model shortCircuit).rate x) * ∫⁻ z, cost (L.level x z) ∂uniform =
      ofReal 2 * ∑' l, ofReal (L.bound l x) * cost l :=
  H.rate_mul_lintegral_level shortCircuit x cost

end Tiltwise.Levels
