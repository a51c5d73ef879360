import Tiltwise.Foundation.Law.Tilted
import Tiltwise.Model

/-!
# Rejection sampling in general

Whatever decides on the proposals, if it accepts `x` with probability `exp (ℓ x)` then repeating it
tilts the proposal law by `ℓ`. One formula, `Thinning.lintegral_retry`, gives the output, the chance
of failure and the charge.
-/

noncomputable section
namespace Tiltwise
open Lean.Grind Std ENNReal Law
open Real (exp)

variable {X : Type}

theorem lintegral_attempt (Q : Law X) (judge : X → Law Verdict) (g : Attempt X → ℝ≥0∞) :
    (attempt Q judge).lintegral g = ∫⁻ x, ∫⁻ v, g ⟨v, x⟩ ∂judge x ∂Q := rfl

theorem lintegral_retry_succ (once : Law (Attempt X)) (n : Nat) (run : Run X) (g : Run X → ℝ≥0∞) :
    (retry once (n + 1) run).lintegral g =
      ∫⁻ a, (if a.accepted then g (run.add a) else (retry once n (run.add a)).lintegral g) ∂once :=
  lintegral_congr (μ := once) fun a => by by_cases h : a.accepted <;> simp [h]

variable [MeasurableSpace X]

/-- `judge` accepts `x` with probability `exp (ℓ x)` at a mean charge of `cost x`, and the proposals
`Q` are accepted with probability `p`. -/
structure Thinning (Q : Law X) (judge : X → Law Verdict) (ℓ : X → ℝ) (cost : X → ℝ≥0∞) (p : ℝ) :
    Prop where
  isProb : Q.IsProb
  measurable : Measurable ℓ
  measurable_cost : Measurable cost
  nonpos (x : X) : ℓ x ≤ 0
  pos : 0 < p
  mass : ∫⁻ x, ofReal (exp (ℓ x)) ∂Q = ofReal p
  lintegral_judge (x : X) (d c a b : ℝ≥0∞) :
    ∫⁻ v, d + c * v.charge + (if v.accepted then a else b) ∂judge x =
      d + c * cost x + (ofReal (exp (ℓ x)) * a + ofReal (1 - exp (ℓ x)) * b)

namespace Thinning
variable {Q : Law X} {judge : X → Law Verdict} {ℓ : X → ℝ} {cost f : X → ℝ≥0∞} {p : ℝ}
  (H : Thinning Q judge ℓ cost p)
include H

theorem measurable_reject : Measurable fun x => ofReal (1 - exp (ℓ x)) :=
  ((Measurable.const 1).sub H.measurable.exp).ofReal

theorem mass_add_reject : ofReal p + ∫⁻ x, ofReal (1 - exp (ℓ x)) ∂Q = ofReal 1 := by
  rw [← H.mass, ← H.isProb.lintegral_add H.measurable.exp.ofReal H.measurable_reject]
  simp only [ofReal_add_one_sub (Real.exp_nonneg _) (Real.exp_le_one (H.nonpos _)),
    H.isProb.lintegral_one, ofReal_one]

theorem le_one : p ≤ 1 := le_of_ofReal_le (by grind) (H.mass_add_reject ▸ le_self_add _ _)

theorem lintegral_once (hf : Measurable f) (d c b : ℝ≥0∞) :
    ∫⁻ a, d + c * a.charge + (if a.accepted then f a.proposal else b) ∂attempt Q judge =
      d + c * ∫⁻ x, cost x ∂Q + (∫⁻ x, ofReal (exp (ℓ x)) * f x ∂Q + ofReal (1 - p) * b) := by
  have hcost := H.measurable_cost.const_mul c
  have haccept := H.measurable.exp.ofReal.mul hf
  have hreject := H.measurable_reject.mul (.const b)
  simp only [lintegral_attempt, H.lintegral_judge]
  rw [H.isProb.lintegral_add ((Measurable.const d).add hcost) (haccept.add hreject),
    H.isProb.lintegral_add (.const d) hcost, H.isProb.lintegral_add haccept hreject,
    H.isProb.lintegral_const, H.isProb.lintegral_const_mul c H.measurable_cost,
    H.isProb.lintegral_mul_const b H.measurable_reject,
    eq_ofReal_sub (le_of_lt H.pos) (by grind) H.mass_add_reject]

theorem lintegral_accepted (hf : Measurable f) :
    ∫⁻ a, 𝟙[a.accepted] * f a.proposal ∂attempt Q judge = ∫⁻ x, ofReal (exp (ℓ x)) * f x ∂Q := by
  refine Eq.trans (lintegral_congr fun a => ?_) ((H.lintegral_once hf 0 0 0).trans (by simp))
  cases a.accepted <;> simp

theorem prob_accepted : (attempt Q judge).prob (·.accepted) = ofReal p := by
  simpa [prob, H.mass] using H.lintegral_accepted (.const 1)

theorem lintegral_charge : ∫⁻ a, (a.charge : Nat) ∂attempt Q judge = ∫⁻ x, cost x ∂Q := by
  simpa [H.isProb.lintegral_const] using H.lintegral_once (.const 0) 0 1 0

/-- The mean, over at most `n` attempts, of `c` times the charge, plus `f` of the output, or plus
`b` if there is none. -/
theorem lintegral_retry (hf : Measurable f) (c b : ℝ≥0∞) (n : Nat) (run : Run X)
    (hrun : run.output = none) :
    ∫⁻ r, c * r.charge + r.output.elim b f ∂retry (attempt Q judge) n run =
      c * run.charge + (b * ofReal (1 - p) ^ n +
        (c * ∫⁻ x, cost x ∂Q + ∫⁻ x, ofReal (exp (ℓ x)) * f x ∂Q) *
          sum (ofReal (1 - p) ^ ·) n) := by
  induction n generalizing run with
  | zero => simp [retry, sum, hrun]
  | succ n ih =>
    generalize hrest : b * ofReal (1 - p) ^ n + _ = rest at ih
    rw [lintegral_retry_succ]
    refine Eq.trans (lintegral_congr fun a => ?_)
      ((H.lintegral_once hf (c * run.charge) c rest).trans ?_)
    · split
      next h => simp [Run.add, h, Semiring.natCast_add, Semiring.left_distrib]
      next h =>
        rw [ih _ (by simp [Run.add, h])]
        simp [Run.add, Semiring.natCast_add, Semiring.left_distrib]
    · simp only [sum_succ', pow_succ', sum_mul_left, Semiring.pow_zero, ← hrest]
      clear ih hrest
      generalize ofReal (1 - p) ^ n = u, (run.charge : ℝ≥0∞) = k, sum _ n = s
      grind

theorem iSup_sum_geometric : (⨆ n, sum (ofReal (1 - p) ^ ·) n) = ofReal p⁻¹ :=
  tsum_geometric_one_sub H.pos H.le_one

theorem prob_failure (n : Nat) :
    (retry (attempt Q judge) n {}).prob (·.output = none) = ofReal ((1 - p) ^ n) := by
  refine Eq.trans (lintegral_congr fun r => ?_)
    ((H.lintegral_retry (.const 0) 0 1 n {} rfl).trans ?_)
  · cases h : r.output <;> simp [h]
  · simp [H.isProb.lintegral_const, ofReal_pow (OrderedAdd.sub_nonneg_iff.2 H.le_one)]

/-- Only zero lies below every chance of failure. -/
theorem eq_zero_of_le_pow {c : ℝ≥0∞} (h : ∀ n : Nat, c ≤ ofReal ((1 - p) ^ n)) : c = 0 :=
  eq_zero_of_le_terms (Real.inv_nonneg (le_of_lt H.pos)) (tsum_geometric_one_sub H.pos H.le_one)
    fun n => ofReal_pow (OrderedAdd.sub_nonneg_iff.2 H.le_one) n ▸ h n

theorem iSup_charge : (⨆ n, ∫⁻ r, (r.charge : Nat) ∂retry (attempt Q judge) n {}) =
    (∫⁻ x, cost x ∂Q) * ofReal p⁻¹ := by
  rw [← H.iSup_sum_geometric, mul_iSup]
  refine iSup_congr fun n => Eq.trans (lintegral_congr fun r => ?_)
    ((H.lintegral_retry (.const 0) 1 0 n {} rfl).trans (by simp [H.isProb.lintegral_const]))
  cases r.output <;> simp

theorem lintegral_firstAccepted (hf : Measurable f) :
    ∫⁻ x, f x ∂firstAccepted (attempt Q judge) =
      ofReal p⁻¹ * ∫⁻ x, ofReal (exp (ℓ x)) * f x ∂Q := by
  rw [CommSemiring.mul_comm, ← H.iSup_sum_geometric, mul_iSup]
  exact iSup_congr fun n => by simpa using H.lintegral_retry hf 0 0 n {} rfl

/-- The output is `Q` tilted by `ℓ`, or by anything that differs from `ℓ` by a constant. -/
theorem firstAccepted_same_tilted {w : X → ℝ} {c : ℝ} (hw : ∀ x, ℓ x = w x - c) :
    (firstAccepted (attempt Q judge)).Same (Q.tilted w) := by
  have hp := Real.inv_pos H.pos
  have hmeas : Measurable w := (H.measurable.radd (.const c)).congr (by grind)
  refine same_tilted_of_proportional ?_ (Real.mul_pos hp (Real.exp_pos (-c))) fun f hf => ?_
  · simp only [H.lintegral_firstAccepted (.const 1), Semiring.mul_one, H.mass, ofReal_inv_mul H.pos]
  · have hℓ (x : X) : ℓ x = -c + w x := by grind
    simp only [H.lintegral_firstAccepted hf, hℓ, Real.ofReal_exp_add, Semiring.mul_assoc,
      H.isProb.lintegral_const_mul _ (hmeas.exp.ofReal.mul hf),
      ofReal_mul (le_of_lt hp) (Real.exp_nonneg _)]

end Thinning
end Tiltwise
