import Tiltwise.Foundation.Measurable.First
import Tiltwise.Proofs.Rejection

/-!
# The stream of attempts

Attempt `n` is reached with probability `(1 - p)ⁿ`, whatever it holds. Summing over `n` gives both
the output law and the charge.
-/

namespace Tiltwise.Model.Valid
open Lean.Grind Std ENNReal Law
open Real (exp)

variable {X A : Type} [MeasurableSpace X] [MeasurableSpace A] {M : Model X A} (H : M.Valid)
  {f : X → ℝ≥0∞} {g : Draw X A → ℝ≥0∞}
include H

/-! ## One draw -/

theorem lintegral_draw_accepts (hf : Measurable f) :
    ∫⁻ d, 𝟙[M.Accepts d] * f d.proposal ∂M.draw =
      ∫⁻ x, ofReal (exp (M.logWeight x - M.high)) * f x ∂M.proposal := by
  rw [← H.thinning.lintegral_accepted hf]
  simpa [once] using (H.lintegral_once_eq_draw fun x accepted _ => 𝟙[accepted] * f x).symm

theorem lintegral_draw_count : ∫⁻ d, (d.count : Nat) ∂M.draw = M.meanRate :=
  lintegral_congr (μ := M.proposal) H.lintegral_count

theorem prob_draw_rejects : M.draw.prob (¬M.Accepts ·) = ofReal (1 - M.acceptance) := by
  have : M.draw.prob M.Accepts = ofReal M.acceptance := by
    simpa [prob, H.thinning.mass] using H.lintegral_draw_accepts (.const 1)
  rw [H.isProb_draw.prob_not H.measurableSet_accepts, this, toReal_ofReal (le_of_lt H.thinning.pos)]

/-! ## The stream -/

theorem measurableSet_accepts_at (n : Nat) :
    MeasurableSet fun ω : Nat → Draw X A => M.Accepts (ω n) :=
  Measurable.eval n _ H.measurableSet_accepts

theorem measurableSet_reached (n : Nat) :
    MeasurableSet fun ω : Nat → Draw X A => ∀ i < n, ¬M.Accepts (ω i) :=
  .forall_lt (fun i => (H.measurableSet_accepts_at i).not) n

theorem measurableSet_never : MeasurableSet fun ω : Nat → Draw X A => ∀ i, ¬M.Accepts (ω i) :=
  .iInter fun i => (H.measurableSet_accepts_at i).not

theorem measurable_reached_mul (hg : Measurable g) (n : Nat) :
    Measurable fun ω : Nat → Draw X A => 𝟙[∀ i < n, ¬M.Accepts (ω i)] * g (ω n) :=
  (H.measurableSet_reached n).indicator.mul (hg.comp (.eval n))

theorem lintegral_reached_mul (hg : Measurable g) (n : Nat) :
    ∫⁻ ω, 𝟙[∀ i < n, ¬M.Accepts (ω i)] * g (ω n) ∂M.stream =
      ofReal (1 - M.acceptance) ^ n * ∫⁻ d, g d ∂M.draw := by
  induction n with
  | zero =>
    simpa [stream, H.isProb_draw.iid.lintegral_one]
      using H.isProb_draw.lintegral_head_mul_tail hg (.const 1)
  | succ n ih =>
    rw [pow_succ', Semiring.mul_assoc, ← ih, ← H.prob_draw_rejects]
    simp only [Nat.forall_lt_succ_left, indicator_and, Semiring.mul_assoc]
    exact H.isProb_draw.lintegral_head_mul_tail H.measurableSet_accepts.not.indicator
      (H.measurable_reached_mul hg n)

/-- Wald's identity: a sum over the attempts made has `1 / p` times the mean of one term. -/
theorem lintegral_tsum_reached (hg : Measurable g) :
    ∫⁻ ω, ∑' n, 𝟙[∀ i < n, ¬M.Accepts (ω i)] * g (ω n) ∂M.stream =
      ofReal M.acceptance⁻¹ * ∫⁻ d, g d ∂M.draw := by
  rw [← tsum_geometric_one_sub H.thinning.pos H.thinning.le_one, ← tsum_mul_right]
  exact (H.isProb_draw.iid.lintegral_tsum (H.measurable_reached_mul hg)).trans
    (tsum_congr (H.lintegral_reached_mul hg))

theorem prob_reached (n : Nat) :
    M.stream.prob (fun ω => ∀ i < n, ¬M.Accepts (ω i)) = ofReal ((1 - M.acceptance) ^ n) := by
  simpa [prob, H.isProb_draw.lintegral_one,
    ofReal_pow (OrderedAdd.sub_nonneg_iff.2 H.thinning.le_one)]
    using H.lintegral_reached_mul (.const 1) n

theorem prob_never : M.stream.prob (fun ω => ∀ i, ¬M.Accepts (ω i)) = 0 :=
  H.thinning.eq_zero_of_le_pow fun n => H.prob_reached n ▸
    H.isProb_draw.iid.prob_mono H.measurableSet_never (H.measurableSet_reached n) fun _ h i _ => h i

theorem measurable_streamCharge : Measurable M.streamCharge :=
  .tsum (H.measurable_reached_mul Draw.measurable_count.natCast)

theorem lintegral_streamCharge :
    ∫⁻ ω, M.streamCharge ω ∂M.stream = M.meanRate * ofReal M.acceptance⁻¹ := by
  rw [CommSemiring.mul_comm, ← H.lintegral_draw_count]
  exact H.lintegral_tsum_reached Draw.measurable_count.natCast

theorem measurable_streamOutput (x₀ : X) : Measurable (M.streamOutput x₀) :=
  .atFirst H.measurableSet_accepts_at (fun n => Draw.measurable_proposal.comp (.eval n)) x₀

theorem lintegral_streamOutput (x₀ : X) (hf : Measurable f) :
    ∫⁻ ω, f (M.streamOutput x₀ ω) ∂M.stream = ∫⁻ x, f x ∂M.output := by
  have hg := H.measurableSet_accepts.indicator.mul (hf.comp Draw.measurable_proposal)
  have hsplit (ω : Nat → Draw X A) : f (M.streamOutput x₀ ω) =
      ∑' n, 𝟙[∀ i < n, ¬M.Accepts (ω i)] * (𝟙[M.Accepts (ω n)] * f (ω n).proposal) +
        f x₀ * 𝟙[∀ i, ¬M.Accepts (ω i)] := by
    rw [streamOutput, apply_atFirst f]
    refine congrArg (· + _) (tsum_congr fun n => ?_)
    rw [IsFirst, indicator_and, CommSemiring.mul_comm, CommSemiring.mul_left_comm,
      Semiring.mul_assoc]
  have hstream : M.stream.IsProb := H.isProb_draw.iid
  rw [lintegral_congr hsplit, hstream.lintegral_add_indicator
      (.tsum (H.measurable_reached_mul hg)) _ H.measurableSet_never,
    H.prob_never, H.lintegral_tsum_reached hg, H.lintegral_draw_accepts hf, Semiring.mul_zero,
    Semiring.add_zero]
  exact (H.thinning.lintegral_firstAccepted hf).symm

end Tiltwise.Model.Valid
