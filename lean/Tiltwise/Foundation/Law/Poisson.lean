import Tiltwise.Foundation.Law.Kernel

/-!
# The Poisson law

Its mass, its mean and its generating function.
-/

namespace Tiltwise.Law
open Lean.Grind Std ENNReal
open Real (exp)

variable {r : ℝ}

theorem lintegral_poisson (r : ℝ) (f : Nat → ℝ≥0∞) :
    ∫⁻ n, f n ∂poisson r = ofReal (exp (-r)) * ∑' n, Real.expTerm r n * f n := by
  simp only [poisson, Semiring.mul_assoc, tsum_mul_left]

/-- The generating function: `E[tᴺ] = exp (r t - r)`. -/
theorem lintegral_poisson_pow {t : ℝ} (hr : 0 ≤ r) (ht : 0 ≤ t) :
    ∫⁻ n, ofReal t ^ n ∂poisson r = ofReal (exp (r * t - r)) := by
  rw [lintegral_poisson, tsum_congr (Real.expTerm_mul_pow hr ht),
    Real.tsum_expTerm (Real.mul_nonneg hr ht), ← Real.ofReal_exp_add,
    show -r + r * t = r * t - r by grind]

theorem exp_neg_mul_tsum_expTerm (hr : 0 ≤ r) : ofReal (exp (-r)) * tsum (Real.expTerm r) = 1 := by
  rw [Real.tsum_expTerm hr, Real.exp_neg, ofReal_inv_mul (Real.exp_pos r)]

theorem isProb_poisson (hr : 0 ≤ r) : (poisson r).IsProb where
  lintegral_one := by simpa [lintegral_poisson] using exp_neg_mul_tsum_expTerm hr
  lintegral_add _ _ := by simp only [poisson, Semiring.left_distrib, tsum_add]
  lintegral_const_mul c _ _ := by
    simp only [poisson, CommSemiring.mul_left_comm _ c, tsum_mul_left]
  lintegral_iSup _ hmono := by
    simp only [poisson, mul_iSup]
    exact tsum_iSup fun n => (hmono n).const_mul _

/-- The mean: `E[N] = r`. -/
theorem lintegral_poisson_id (hr : 0 ≤ r) : ∫⁻ n, (n : Nat) ∂poisson r = ofReal r := by
  rw [lintegral_poisson, tsum_eq_zero_add]
  simp only [CommSemiring.mul_comm (Real.expTerm r _), Real.succ_mul_expTerm hr, tsum_mul_left,
    cast_zero, Semiring.zero_mul, zero_add]
  rw [CommSemiring.mul_left_comm, exp_neg_mul_tsum_expTerm hr, Semiring.mul_one]

theorem isMarkov_poisson {S : Type} [MeasurableSpace S] {r : S → ℝ} (hr : Measurable r)
    (h : ∀ s, 0 ≤ r s) : IsMarkov fun s => poisson (r s) where
  isProb s := isProb_poisson (h s)
  measurable_prob _ := .tsum fun n =>
    (hr.neg.exp.ofReal.mul ((hr.pow n).div (.const _)).ofReal).mul (.const _)

end Tiltwise.Law
