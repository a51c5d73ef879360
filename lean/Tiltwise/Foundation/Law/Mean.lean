import Tiltwise.Foundation.Law.Basic

/-!
# Means of bounded real functions
-/

namespace Tiltwise.Law.IsProb
open Lean.Grind Std ENNReal

variable {X : Type} [MeasurableSpace X] {μ : Law X} {f : X → ℝ} {a b : ℝ}

/-- `(y - a) + y⁻ + a⁺ = y⁺ + a⁻`, where `y⁺` and `y⁻` are the positive and negative parts. -/
private theorem ofReal_sub_add_parts {y : ℝ} (h : a ≤ y) :
    ofReal (y - a) + ofReal (-y) + ofReal a = ofReal y + ofReal (-a) := by
  unfold ofReal
  repeat' split
  all_goals
    simp only [finite_add, finite.injEq]
    grind

private theorem eq_of_add_parts {s n p : ℝ} (hs : 0 ≤ s) (hn : 0 ≤ n) (hp : 0 ≤ p)
    (h : ofReal s + ofReal n + ofReal a = ofReal p + ofReal (-a)) : p - n = s + a := by
  rw [ofReal_eq hs, ofReal_eq hn, ofReal_eq hp] at h
  unfold ofReal at h
  split at h <;> split at h <;> simp only [finite_add, finite.injEq] at h <;> grind

/-- The mean of a function with values in `[a, b]` lies in `[a, b]`, and can be found by
integrating `f - a`, which is nonnegative. -/
theorem mean_spec (hμ : μ.IsProb) (hf : Measurable f) (ha : ∀ x, a ≤ f x) (hb : ∀ x, f x ≤ b) :
    a ≤ μ.mean f ∧ μ.mean f ≤ b ∧ ∫⁻ x, ofReal (f x - a) ∂μ = ofReal (μ.mean f - a) := by
  have hab : a ≤ b := hμ.nonempty.elim fun x => le_trans (ha x) (hb x)
  obtain ⟨c, hc, hac, hbc⟩ : ∃ c, 0 ≤ c ∧ -c ≤ a ∧ b ≤ c :=
    ⟨(if 0 ≤ a then 0 else -a) + (if 0 ≤ b then b else 0), by grind⟩
  have hshift := hf.sub (.const a)
  obtain ⟨p, hp, -, hpos⟩ := hμ.exists_lintegral_eq hf hc (by grind)
  obtain ⟨n, hn, -, hneg⟩ := hμ.exists_lintegral_eq hf.neg hc (by grind)
  obtain ⟨s, hs, hsb, hsub⟩ := hμ.exists_lintegral_eq hshift (b := b - a) (by grind) (by grind)
  have hparts := lintegral_congr (μ := μ) fun x => ofReal_sub_add_parts (ha x)
  rw [hμ.lintegral_add (hshift.ofReal.add hf.neg.ofReal) (.const _),
    hμ.lintegral_add hshift.ofReal hf.neg.ofReal, hμ.lintegral_add hf.ofReal (.const _),
    hμ.lintegral_const, hμ.lintegral_const, hpos, hneg, hsub] at hparts
  rw [mean, hpos, hneg, hsub, toReal_ofReal hp, toReal_ofReal hn, eq_of_add_parts hs hn hp hparts]
  exact ⟨by grind, by grind, congrArg ofReal (by grind)⟩

end Tiltwise.Law.IsProb
