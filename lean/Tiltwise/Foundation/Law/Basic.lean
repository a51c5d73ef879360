import Tiltwise.Foundation.Law.Defs
import Tiltwise.Foundation.Measurable.Dynkin
import Tiltwise.Foundation.Measurable.Real

/-!
# Integrals and probabilities under a probability law
-/

namespace Tiltwise.Law
open Lean.Grind Std ENNReal

variable {X Y : Type} {μ ν : Law X} {f g : X → ℝ≥0∞} {A B : X → Prop}

@[simp] theorem lintegral_pure (x : X) (f : X → ℝ≥0∞) : (pure x : Law X).lintegral f = f x := rfl

@[simp] theorem lintegral_bind (μ : Law X) (κ : X → Law Y) (f : Y → ℝ≥0∞) :
    (μ >>= κ).lintegral f = ∫⁻ x, (κ x).lintegral f ∂μ := rfl

theorem lintegral_congr (h : ∀ x, f x = g x) : μ.lintegral f = μ.lintegral g :=
  congrArg _ (funext h)

theorem prob_congr (h : ∀ x, A x ↔ B x) : μ.prob A = μ.prob B := congrArg _ (set_ext h)

variable [MeasurableSpace X]

theorem Same.trans {ρ : Law X} (h : μ.Same ν) (h' : ν.Same ρ) : μ.Same ρ :=
  fun f hf => (h f hf).trans (h' f hf)

theorem Same.prob_eq (h : μ.Same ν) (hA : MeasurableSet A) : μ.prob A = ν.prob A :=
  h _ hA.indicator

theorem isProb_pure (x : X) : (pure x : Law X).IsProb :=
  ⟨rfl, fun _ _ => rfl, fun _ _ _ => rfl, fun _ _ => rfl⟩

theorem Same.isProb (h : μ.Same ν) (hν : ν.IsProb) : μ.IsProb where
  lintegral_one := (h _ (.const 1)).trans hν.lintegral_one
  lintegral_add hf hg := by rw [h _ (hf.add hg), h _ hf, h _ hg, hν.lintegral_add hf hg]
  lintegral_const_mul c _ hf := by rw [h _ (hf.const_mul c), h _ hf, hν.lintegral_const_mul c hf]
  lintegral_iSup hf hmono := by
    rw [h _ (.iSup hf), hν.lintegral_iSup hf hmono]
    exact iSup_congr fun n => (h _ (hf n)).symm

namespace IsProb
variable (hμ : μ.IsProb)
include hμ

theorem lintegral_const (c : ℝ≥0∞) : ∫⁻ _, c ∂μ = c := by
  simpa [hμ.lintegral_one] using hμ.lintegral_const_mul c (.const 1)

theorem lintegral_mul_const (c : ℝ≥0∞) (hf : Measurable f) :
    ∫⁻ x, f x * c ∂μ = (∫⁻ x, f x ∂μ) * c := by
  simp only [CommSemiring.mul_comm _ c, hμ.lintegral_const_mul c hf]

theorem nonempty : Nonempty X := Classical.byContradiction fun hempty => by
  have : ∫⁻ _, 0 ∂μ = ∫⁻ _, 1 ∂μ := lintegral_congr fun x => (hempty ⟨x⟩).elim
  simp only [hμ.lintegral_const, zero_def, one_def, finite.injEq] at this
  grind

theorem lintegral_mono (hf : Measurable f) (hg : Measurable g) (h : ∀ x, f x ≤ g x) :
    ∫⁻ x, f x ∂μ ≤ ∫⁻ x, g x ∂μ := by
  -- Monotone convergence for the sequence `f, g, g, …`.
  have hmono (x : X) : Increasing (cons f (fun _ => g) · x) := fun | 0 => h x | _ + 1 => le_refl _
  have hlimit := hμ.lintegral_iSup (f := cons f fun _ => g) (fun | 0 => hf | _ + 1 => hg) hmono
  rw [lintegral_congr (g := g) fun x => (iSup_succ (hmono x)).symm.trans (iSup_const _)] at hlimit
  exact hlimit ▸ le_iSup_of_le 0 (le_refl _)

theorem lintegral_tsum {f : Nat → X → ℝ≥0∞} (hf : ∀ i, Measurable (f i)) :
    ∫⁻ x, ∑' i, f i x ∂μ = ∑' i, ∫⁻ x, f i x ∂μ := by
  refine (hμ.lintegral_iSup (.sum hf) fun _ => increasing_sum _).trans (iSup_congr fun n => ?_)
  induction n with
  | zero => exact hμ.lintegral_const 0
  | succ n ih => exact (hμ.lintegral_add (.sum hf n) (hf n)).trans (congrArg (· + _) ih)

theorem lintegral_add_indicator (hf : Measurable f) (c : ℝ≥0∞) (hA : MeasurableSet A) :
    ∫⁻ x, f x + c * 𝟙[A x] ∂μ = ∫⁻ x, f x ∂μ + c * μ.prob A := by
  rw [hμ.lintegral_add hf (hA.indicator.const_mul c), hμ.lintegral_const_mul c hA.indicator, prob]

/-- The integral of a function with values in `[0, b]` is a real number in `[0, b]`. -/
theorem exists_lintegral_eq {f : X → ℝ} {b : ℝ} (hf : Measurable f) (hb : 0 ≤ b)
    (h : ∀ x, f x ≤ b) : ∃ y, 0 ≤ y ∧ y ≤ b ∧ ∫⁻ x, ofReal (f x) ∂μ = ofReal y :=
  exists_eq_ofReal hb <| hμ.lintegral_const (ofReal b) ▸
    hμ.lintegral_mono hf.ofReal (.const _) fun x => ofReal_le_ofReal (h x)

/-! ## Probabilities -/

theorem prob_const (p : Prop) : μ.prob (fun _ => p) = 𝟙[p] := hμ.lintegral_const _

theorem prob_mono (hA : MeasurableSet A) (hB : MeasurableSet B) (h : ∀ x, A x → B x) :
    μ.prob A ≤ μ.prob B :=
  hμ.lintegral_mono hA.indicator hB.indicator fun x => indicator_mono (h x)

theorem prob_or (hA : MeasurableSet A) (hB : MeasurableSet B) (h : ∀ x, A x → ¬B x) :
    μ.prob (fun x => A x ∨ B x) = μ.prob A + μ.prob B :=
  (lintegral_congr fun x => indicator_or (h x)).trans (hμ.lintegral_add hA.indicator hB.indicator)

theorem prob_not (hA : MeasurableSet A) : μ.prob (¬A ·) = ofReal (1 - (μ.prob A).toReal) := by
  refine eq_one_sub_of_add_eq ((hμ.lintegral_add hA.indicator hA.not.indicator).symm.trans ?_)
  simp only [indicator_add_not, hμ.lintegral_one]

theorem prob_exists {A : Nat → X → Prop} (hA : ∀ n, MeasurableSet (A n))
    (h : ∀ n x, A n x → A (n + 1) x) : μ.prob (fun x => ∃ n, A n x) = ⨆ n, μ.prob (A n) :=
  (lintegral_congr fun _ => indicator_exists _).trans
    (hμ.lintegral_iSup (fun n => (hA n).indicator) fun x n => indicator_mono (h n x))

/-- The integral of a function that takes two values. -/
theorem lintegral_ite [DecidablePred A] (hA : MeasurableSet A) {t : ℝ} (ht : 0 ≤ t)
    (h : μ.prob A = ofReal t) (a b : ℝ≥0∞) :
    ∫⁻ x, (if A x then a else b) ∂μ = ofReal t * a + ofReal (1 - t) * b := by
  rw [lintegral_congr (g := fun x => 𝟙[A x] * a + b * 𝟙[¬A x]) fun x => by split <;> simp [*],
    hμ.lintegral_add_indicator (hA.indicator.mul (.const a)) b hA.not,
    hμ.lintegral_mul_const a hA.indicator, hμ.prob_not hA, ← prob, h, toReal_ofReal ht,
    CommSemiring.mul_comm b]

/-- A function that is positive everywhere has a positive integral. -/
theorem lintegral_ne_zero (hf : Measurable f) (h : ∀ x, 0 < f x) : ∫⁻ x, f x ∂μ ≠ 0 := by
  intro hzero
  -- Adding up infinitely many copies of `f` gives `∞` everywhere, and still the integral 0.
  have hinfinite (x : X) : 1 ≤ ∑' _, f x := Classical.byContradiction fun hsmall => by
    obtain ⟨s, hs, -, hsum⟩ := exists_eq_ofReal (y := 1) (by grind)
      (ofReal_one ▸ le_of_lt (lt_def.2 hsmall))
    exact h x (le_of_eq (eq_zero_of_le_terms hs hsum fun _ => le_refl _))
  have := hμ.lintegral_mono (.const 1) (.tsum fun _ => hf) hinfinite
  rw [hμ.lintegral_one, hμ.lintegral_tsum fun _ => hf, hzero, tsum_zero, zero_def, one_def,
    finite_le_finite] at this
  grind

/-! ## Uniqueness -/

/-- A law is determined by the probabilities that it gives to measurable sets. -/
theorem same_of_prob_eq (hν : ν.IsProb) (h : ∀ A, MeasurableSet A → μ.prob A = ν.prob A) :
    μ.Same ν := by
  refine fun f hf => hf.induction (P := fun f => μ.lintegral f = ν.lintegral f) ?_ ?_ ?_
  · rw [hμ.lintegral_const, hν.lintegral_const]
  · intro g c A hg hA ih
    rw [hμ.lintegral_add_indicator hg c hA, hν.lintegral_add_indicator hg c hA, ih, h A hA]
  · intro g hg hmono ih
    rw [hμ.lintegral_iSup hg hmono, hν.lintegral_iSup hg hmono]
    exact iSup_congr ih

/-- A law is determined by the probabilities that it gives to a generating π-system. -/
theorem same_of_piSystem (hν : ν.IsProb) {C : (X → Prop) → Prop} (hC : IsPiSystem C)
    (hgen : ∀ A, MeasurableSet A ↔ Generated C A) (h : ∀ A, C A → μ.prob A = ν.prob A) :
    μ.Same ν := by
  have hmeas {A} : Dynkin C A → MeasurableSet A :=
    Dynkin.measurableSet fun A h => (hgen A).2 (.basic h)
  refine hμ.same_of_prob_eq hν fun A hA => ?_
  replace hA := ((hgen A).1 hA).dynkin hC
  induction hA with
  | basic hA => exact h _ hA
  | empty => rw [hμ.prob_const, hν.prob_const]
  | compl hA ih => rw [hμ.prob_not (hmeas hA), hν.prob_not (hmeas hA), ih]
  | disjoint hdisj hA hB ihA ihB =>
    rw [hμ.prob_or (hmeas hA) (hmeas hB) hdisj, hν.prob_or (hmeas hA) (hmeas hB) hdisj, ihA, ihB]
  | increasing hmono hA ih =>
    rw [hμ.prob_exists (fun n => hmeas (hA n)) hmono, hν.prob_exists (fun n => hmeas (hA n)) hmono]
    exact iSup_congr ih

end IsProb
end Tiltwise.Law
