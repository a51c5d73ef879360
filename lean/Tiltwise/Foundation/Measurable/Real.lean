import Tiltwise.Foundation.Exp
import Tiltwise.Foundation.Measurable.ENNReal

/-!
# Measurable real functions

They are closed under the field operations and `exp`. Where a name is taken by the same fact for
`[0, ∞]`, the real version starts with `r`.
-/

namespace Tiltwise.Measurable
open Lean.Grind Std

variable {X : Type} [MeasurableSpace X] {f g : X → ℝ}

theorem of_rgt (h : ∀ t, MeasurableSet fun x => t < f x) : Measurable f :=
  Generated.preimage fun _ ⟨t, ht⟩ => ht ▸ h t

theorem rmonotone (hf : Measurable f) (φ : ℝ → ℝ) (hφ : ∀ a b, a ≤ b → φ a ≤ φ b) :
    Measurable fun x => φ (f x) :=
  of_rgt fun t => hf (t < φ ·) <| Real.measurableSet_of_upward fun a b hab ha =>
    lt_of_lt_of_le ha (hφ a b hab)

theorem neg (hf : Measurable f) : Measurable fun x => -f x :=
  of_rgt fun t => (hf _ (Real.measurableSet_ge (-t))).not.congr (by grind)

theorem exp (hf : Measurable f) : Measurable fun x => Real.exp (f x) :=
  hf.rmonotone _ fun _ _ => Real.exp_le_exp.2

/-- `exp` turns the sum into a product in `[0, ∞]`, which is known to be measurable. -/
theorem radd (hf : Measurable f) (hg : Measurable g) : Measurable fun x => f x + g x := by
  refine of_rgt fun t => ?_
  refine ((hf.exp.ofReal.mul hg.exp.ofReal).gt (.ofReal (Real.exp t))).congr fun x => ?_
  rw [← Real.ofReal_exp_add, ENNReal.lt_def]
  simp only [ENNReal.ofReal_eq (Real.exp_nonneg _), ENNReal.finite_le_finite, Real.exp_le_exp]
  exact Std.not_le

theorem sub (hf : Measurable f) (hg : Measurable g) : Measurable fun x => f x - g x :=
  (hf.radd hg.neg).congr (by grind)

theorem le (hf : Measurable f) (hg : Measurable g) : MeasurableSet fun x => f x ≤ g x :=
  (hf.sub hg _ (Real.measurableSet_le 0)).congr (by grind)

theorem mul_self (hf : Measurable f) : Measurable fun x => f x * f x := by
  have hsq {a : ℝ} (ha : 0 ≤ a) : (ENNReal.ofReal a * .ofReal a).toReal = a * a := by
    rw [← ENNReal.ofReal_mul ha ha, ENNReal.toReal_ofReal (Real.mul_nonneg ha ha)]
  refine piecewise ((const 0).le hf) (hf.ofReal.mul hf.ofReal).toReal
    (hf.neg.ofReal.mul hf.neg.ofReal).toReal (fun x hx => (hsq hx).symm) fun x hx => ?_
  rw [hsq (by grind)]
  grind

theorem rmul (hf : Measurable f) (hg : Measurable g) : Measurable fun x => f x * g x :=
  (((hf.radd hg).mul_self.sub (hf.sub hg).mul_self).rmonotone (· / 4) (by grind)).congr (by grind)

theorem inv (hf : Measurable f) : Measurable fun x => (f x)⁻¹ := by
  refine of_rgt fun t => ?_
  have hzero : MeasurableSet fun x => f x = 0 :=
    ((hf.le (const 0)).and ((const 0).le hf)).congr (by grind)
  -- Away from zero, multiply `t < (f x)⁻¹` by `f x * f x`.
  have hcleared := (hf.le ((const t).rmul hf.mul_self)).not
  refine ((hzero.and (.const (t < 0))).or hcleared).congr fun x => ?_
  by_cases h : f x = 0
  · simp [h, Field.inv_zero]
  · have hsq : 0 < f x * f x := Semiring.pow_two (f x) ▸ OrderedRing.sq_pos h
    rw [← Field.IsOrdered.mul_lt_mul_iff_of_pos_right (a := t) (b := (f x)⁻¹) hsq,
      show (f x)⁻¹ * (f x * f x) = f x by grind]
    simp [h, Std.not_le]

theorem div (hf : Measurable f) (hg : Measurable g) : Measurable fun x => f x / g x :=
  (hf.rmul hg.inv).congr fun _ => (Field.div_eq_mul_inv _ _).symm

theorem pow (hf : Measurable f) : ∀ n : Nat, Measurable fun x => f x ^ n
  | 0 => (const 1).congr fun _ => (Semiring.pow_zero _).symm
  | n + 1 => ((pow hf n).rmul hf).congr fun _ => (Semiring.pow_succ _ n).symm

end Tiltwise.Measurable
