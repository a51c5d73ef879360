import Tiltwise.Proofs.Pathwise
import Tiltwise.Proofs.ShortCircuit

/-!
# The Poisson rejection theorem

`X` and `A` are any measurable spaces, the estimates lie between `low x` and `high`, and the short
circuit may be on or off. The words are defined in `Tiltwise.Sampler` and `Tiltwise.Model`.
`Tiltwise.Statements.Symmetric` gathers these theorems for the bounds `[-B, B]`.

Numbers are real and the random draws are ideal: nothing here is about floating point or a
pseudo-random generator.
-/

namespace Tiltwise
open ENNReal Law
open Real (exp)

variable {S X A : Type} [MeasurableSpace S] [MeasurableSpace X] [MeasurableSpace A]
  {M : Model X A}

/-- **1.** Given `x`, an attempt accepts with probability `exp (w x - high)`. -/
theorem prob_accept_given (H : M.Valid) (x : X) :
    (M.sampler.judge x).prob (·.accepted) = ofReal (exp (M.logWeight x - M.high)) :=
  H.prob_judge x

/-- **2.** The accepted proposals have the sub-probability law `exp (w - high) · Q`. -/
theorem lintegral_accepted (H : M.Valid) {f : X → ℝ≥0∞} (hf : Measurable f) :
    ∫⁻ a, 𝟙[a.accepted] * f a.proposal ∂M.once =
      ∫⁻ x, ofReal (exp (M.logWeight x - M.high)) * f x ∂M.proposal :=
  H.thinning.lintegral_accepted hf

/-- **2.** `p` is the mass of that law. -/
theorem acceptance_eq_mass (H : M.Valid) :
    ofReal M.acceptance = ∫⁻ x, ofReal (exp (M.logWeight x - M.high)) ∂M.proposal :=
  H.thinning.mass.symm

/-- **3.** `0 < p ≤ 1`, even if `low` is unbounded. -/
theorem acceptance_mem_unit (H : M.Valid) : 0 < M.acceptance ∧ M.acceptance ≤ 1 :=
  ⟨H.thinning.pos, H.thinning.le_one⟩

/-- **3.** If `high - low x ≤ R` everywhere, then `p ≥ exp (-R)`. -/
theorem exp_neg_le_acceptance (H : M.Valid) {R : ℝ} (hR : ∀ x, M.rate x ≤ R) :
    exp (-R) ≤ M.acceptance :=
  H.exp_neg_le_acceptance hR

/-- **4.** The first `n` attempts all fail with probability `(1 - p)ⁿ`. -/
theorem failure_eq_pow (H : M.Valid) (n : Nat) : M.failure n = ofReal ((1 - M.acceptance) ^ n) :=
  H.thinning.prob_failure n

/-- **5.** Never succeeding has probability 0. -/
theorem neverSucceeds_eq_zero (H : M.Valid) : M.neverSucceeds = 0 :=
  H.neverSucceeds_eq_zero

/-- **6.** The output law is `Q` tilted by `w`. -/
theorem output_same_tilted (H : M.Valid) : M.output.Same (M.proposal.tilted M.logWeight) :=
  H.output_same_tilted

/-- **6.** It is a probability law. -/
theorem isProb_output (H : M.Valid) : M.output.IsProb :=
  H.output_same_tilted.isProb (H.isProb_proposal.tilted H.measurable_logWeight H.logWeight_le_high)

/-- **7.** If the model depends measurably on a state, the output law is a Markov kernel. -/
theorem isMarkov_output {M : S → Model X A} (H : Model.ValidFamily M) :
    IsMarkov fun s => (M s).output :=
  H.isMarkov_output

/-- **8.** The expected charge is `E_Q[high - low] / p`. -/
theorem expectedCharge_eq (H : M.Valid) : M.expectedCharge = M.meanRate * ofReal M.acceptance⁻¹ :=
  H.thinning.iSup_charge

/-- **8.** If `high - low x ≤ R` everywhere, the expected charge is at most `R exp R`. -/
theorem expectedCharge_le (H : M.Valid) {R : ℝ} (hR : ∀ x, M.rate x ≤ R) :
    M.expectedCharge ≤ ofReal (R * exp R) :=
  H.expectedCharge_le hR

/-- Conclusions 4, 5, 6 and 8, as statements about an infinite stream of attempts. -/
structure Pathwise (M : Model X A) : Prop where
  /-- The attempts in the stream are independent, and each has the law `M.draw`. -/
  isIID : M.stream.IsIID M.draw
  /-- That is the law of the program's attempts: proposal, decision and charge. -/
  draw_eq_once (g : X → Bool → Nat → ℝ≥0∞) : ∫⁻ d, g d.proposal (M.Accepts d) d.count ∂M.draw =
    ∫⁻ a, g a.proposal a.accepted a.charge ∂M.once
  measurableSet_accepts : MeasurableSet M.Accepts
  prob_failure (n : Nat) :
    M.stream.prob (fun ω => ∀ i < n, ¬M.Accepts (ω i)) = ofReal ((1 - M.acceptance) ^ n)
  prob_never : M.stream.prob (fun ω => ∀ i, ¬M.Accepts (ω i)) = 0
  measurable_output (x₀ : X) : Measurable (M.streamOutput x₀)
  output_same_tilted (x₀ : X) :
    Same (M.streamOutput x₀ <$> M.stream) (M.proposal.tilted M.logWeight)
  measurable_charge : Measurable M.streamCharge
  lintegral_charge : ∫⁻ ω, M.streamCharge ω ∂M.stream = M.expectedCharge

/-- **9.** The theorem holds pathwise. -/
theorem pathwise (H : M.Valid) : Pathwise M where
  isIID := H.isProb_draw.iid_spec
  draw_eq_once g := (H.lintegral_once_eq_draw g).symm
  measurableSet_accepts := H.measurableSet_accepts
  prob_failure := H.prob_reached
  prob_never := H.prob_never
  measurable_output := H.measurable_streamOutput
  output_same_tilted x₀ f hf := (H.lintegral_streamOutput x₀ hf).trans (H.output_same_tilted f hf)
  measurable_charge := H.measurable_streamCharge
  lintegral_charge := H.lintegral_streamCharge.trans (expectedCharge_eq H).symm

/-- **Short circuit.** Switching it on or off leaves the joint law of the output, the number of
attempts and the charge as it is. -/
theorem run_shortCircuit (H : M.Valid) (b : Bool) (n : Nat) (g : Option X → Nat → Nat → ℝ≥0∞) :
    ∫⁻ r, g r.output r.attempts r.charge ∂Model.run { M with shortCircuit := b } n =
      ∫⁻ r, g r.output r.attempts r.charge ∂M.run n :=
  H.lintegral_retry_shortCircuit b g n {}

/-- **Short circuit.** A run never makes more calls than its charge. -/
theorem prob_charge_lt_calls (H : M.Valid) (n : Nat) :
    (M.run n).prob (fun r => r.charge < r.calls) = 0 :=
  H.prob_charge_lt_calls n {} (Nat.le_refl 0)

end Tiltwise
