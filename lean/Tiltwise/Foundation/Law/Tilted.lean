import Tiltwise.Foundation.Law.Kernel

/-!
# Tilted laws

Tilting a probability law by a measurable function that is bounded above gives a probability law.
-/

namespace Tiltwise.Law
open Lean.Grind Std ENNReal
open Real (exp)

variable {S X : Type} [MeasurableSpace S] [MeasurableSpace X] {μ ν : Law X} {v w : X → ℝ} {b : ℝ}
  {f : X → ℝ≥0∞}

/-- The normalising constant is a positive real. -/
theorem IsProb.exists_lintegral_exp (hμ : μ.IsProb) (hw : Measurable w) (hb : ∀ x, w x ≤ b) :
    ∃ Z, 0 < Z ∧ Z ≤ exp b ∧ ∫⁻ x, ofReal (exp (w x)) ∂μ = ofReal Z := by
  obtain ⟨Z, _, hZb, hZ⟩ :=
    hμ.exists_lintegral_eq hw.exp (Real.exp_nonneg b) fun x => Real.exp_le_exp.2 (hb x)
  refine ⟨Z, Std.not_le.1 fun hzero => ?_, hZb, hZ⟩
  refine hμ.lintegral_ne_zero hw.exp.ofReal (fun x hle => ?_) (hZ.trans (ofReal_of_nonpos hzero))
  exact Std.not_le.2 (Real.exp_pos (w x)) (le_of_ofReal_le (le_refl 0) (ofReal_zero ▸ hle))

theorem IsProb.tilted (hμ : μ.IsProb) (hw : Measurable w) (hb : ∀ x, w x ≤ b) :
    (μ.tilted w).IsProb := by
  obtain ⟨Z, hpos, -, hZ⟩ := hμ.exists_lintegral_exp hw hb
  have hd := hw.exp.ofReal
  refine ⟨?_, fun hf hg => ?_, fun c f hf => ?_, fun hf hmono => ?_⟩ <;> simp only [Law.tilted]
  · simp only [Semiring.mul_one, hZ, toReal_ofReal (le_of_lt hpos), ofReal_inv_mul hpos]
  · simp only [Semiring.left_distrib, hμ.lintegral_add (hd.mul hf) (hd.mul hg)]
  · simp only [CommSemiring.mul_left_comm _ c, hμ.lintegral_const_mul c (hd.mul hf)]
  · simp only [mul_iSup]
    rw [hμ.lintegral_iSup (fun n => hd.mul (hf n)) fun x => (hmono x).const_mul _, mul_iSup]

theorem IsMarkov.tilted {κ : S → Law X} (hκ : IsMarkov κ) {w : S → X → ℝ} {b : S → ℝ}
    (hw : Measurable fun p : S × X => w p.1 p.2) (hb : ∀ s x, w s x ≤ b s) :
    IsMarkov fun s => (κ s).tilted (w s) where
  isProb s := (hκ.isProb s).tilted (hw.fix_left s) (hb s)
  measurable_prob hA := (hκ.measurable_lintegral hw.exp.ofReal).toReal.inv.ofReal.mul
    (hκ.measurable_lintegral (hw.exp.ofReal.mul (hA.indicator.comp .snd)))

/-- A probability law that is proportional to `exp w · μ` is the tilted law. -/
theorem same_tilted_of_proportional (hν : ∫⁻ _, 1 ∂ν = 1) {c : ℝ} (hc : 0 < c)
    (h : ∀ f, Measurable f → ∫⁻ x, f x ∂ν = ofReal c * ∫⁻ x, ofReal (exp (w x)) * f x ∂μ) :
    ν.Same (μ.tilted w) := by
  have hZ : ofReal c⁻¹ = ∫⁻ x, ofReal (exp (w x)) ∂μ := by
    simpa [hν, ← Semiring.mul_assoc, ofReal_inv_mul hc]
      using congrArg (ofReal c⁻¹ * ·) (h _ (.const 1))
  intro f hf
  simp only [h f hf, Law.tilted, ← hZ, toReal_ofReal (Real.inv_nonneg (le_of_lt hc)), Field.inv_inv]

/-- Tilting twice adds the exponents, and a constant in the exponent makes no difference. -/
theorem IsProb.tilted_tilted (hμ : μ.IsProb) (hν : ν.Same (μ.tilted v)) {u : X → ℝ} {a c : ℝ}
    (hv : Measurable v) (hw : Measurable w) (ha : ∀ x, v x ≤ a) (hb : ∀ x, w x ≤ b)
    (hsum : ∀ x, v x + w x = c + u x) : (ν.tilted w).Same (μ.tilted u) := by
  have hνprob := hν.isProb (hμ.tilted hv ha)
  have hu : Measurable u := ((hv.radd hw).sub (.const c)).congr (by grind)
  obtain ⟨Y, hY, -, hμY⟩ := hμ.exists_lintegral_exp hv ha
  obtain ⟨Z, hZ, -, hνZ⟩ := hνprob.exists_lintegral_exp hw hb
  have hY' := Real.inv_pos hY
  have hZ' := Real.inv_pos hZ
  refine same_tilted_of_proportional (hνprob.tilted hw hb).lintegral_one
    (Real.mul_pos hZ' (Real.mul_pos hY' (Real.exp_pos c))) fun f hf => ?_
  have hdensity (x : X) : ofReal (exp (v x)) * (ofReal (exp (w x)) * f x) =
      ofReal (exp c) * (ofReal (exp (u x)) * f x) := by
    simp only [← Semiring.mul_assoc, ← Real.ofReal_exp_add, hsum]
  simp only [Law.tilted, hνZ, hν _ (hw.exp.ofReal.mul hf), hμY, hdensity,
    hμ.lintegral_const_mul _ (hu.exp.ofReal.mul hf), toReal_ofReal (le_of_lt hY),
    toReal_ofReal (le_of_lt hZ), Semiring.mul_assoc, ofReal_mul (le_of_lt hY') (Real.exp_nonneg c),
    ofReal_mul (le_of_lt hZ') (Real.mul_nonneg (le_of_lt hY') (Real.exp_nonneg c))]

end Tiltwise.Law
