import Tiltwise.Foundation.Law.Basic

/-!
# Markov kernels

Integrals against a kernel are measurable, kernels compose, and independent draws may be made in
either order.
-/

namespace Tiltwise.Law
open Lean.Grind Std ENNReal

variable {S X Y : Type} [MeasurableSpace S] [MeasurableSpace X] [MeasurableSpace Y]
  {κ : S → Law X} {μ : Law X} {ν : Law Y}

theorem IsProb.isMarkov (hμ : μ.IsProb) : IsMarkov fun _ : S => μ :=
  ⟨fun _ => hμ, fun _ => .const _⟩

theorem isMarkov_pure {f : S → X} (hf : Measurable f) : IsMarkov fun s => (pure (f s) : Law X) :=
  ⟨fun _ => isProb_pure _, fun hA => (hf _ hA).indicator⟩

namespace IsMarkov

theorem comp (hκ : IsMarkov κ) {f : Y → S} (hf : Measurable f) : IsMarkov fun y => κ (f y) :=
  ⟨fun _ => hκ.isProb _, fun hA => (hκ.measurable_prob hA).comp hf⟩

theorem of_same {η : S → Law X} (hκ : IsMarkov κ) (h : ∀ s, (η s).Same (κ s)) : IsMarkov η where
  isProb s := (h s).isProb (hκ.isProb s)
  measurable_prob hA := (hκ.measurable_prob hA).congr fun s => ((h s).prob_eq hA).symm

theorem measurable_prob_section (hκ : IsMarkov κ) {A : S × X → Prop} (hA : MeasurableSet A) :
    Measurable fun s => (κ s).prob fun x => A (s, x) := by
  have hsection {A : S × X → Prop} (hA : Dynkin IsRectangle A) (s : S) :
      MeasurableSet fun x => A (s, x) :=
    (Measurable.const s).prodMk .id A (hA.measurableSet fun _ => Generated.basic)
  replace hA := Generated.dynkin isPiSystem_isRectangle hA
  induction hA with
  | basic hA =>
    obtain ⟨A, B, hA, hB, rfl⟩ := hA
    refine (hA.indicator.mul (hκ.measurable_prob hB)).congr fun s => ?_
    simp only [prob, indicator_and, (hκ.isProb s).lintegral_const_mul _ hB.indicator]
  | empty => exact (Measurable.const _).congr fun s => ((hκ.isProb s).prob_const False).symm
  | compl hA ih =>
    exact ((Measurable.const 1).sub ih.toReal).ofReal.congr fun s =>
      ((hκ.isProb s).prob_not (hsection hA s)).symm
  | disjoint hdisj hA hB ihA ihB =>
    exact (ihA.add ihB).congr fun s =>
      ((hκ.isProb s).prob_or (hsection hA s) (hsection hB s) fun _ => hdisj _).symm
  | increasing hmono hA ih =>
    exact (Measurable.iSup ih).congr fun s =>
      ((hκ.isProb s).prob_exists (fun n => hsection (hA n) s) fun n _ => hmono n _).symm

theorem measurable_lintegral (hκ : IsMarkov κ) {f : S × X → ℝ≥0∞} (hf : Measurable f) :
    Measurable fun s => ∫⁻ x, f (s, x) ∂κ s := by
  refine hf.induction (P := fun f => Measurable fun s => ∫⁻ x, f (s, x) ∂κ s) ?_ ?_ ?_
  · exact (Measurable.const 0).congr fun s => ((hκ.isProb s).lintegral_const 0).symm
  · refine fun g c A hg hA ih => (ih.add ((hκ.measurable_prob_section hA).const_mul c)).congr ?_
    exact fun s => ((hκ.isProb s).lintegral_add_indicator (hg.fix_left s) c
      ((Measurable.const s).prodMk .id A hA)).symm
  · refine fun g hg hmono ih => (Measurable.iSup ih).congr fun s => ?_
    exact ((hκ.isProb s).lintegral_iSup (fun n => (hg n).fix_left s) fun _ => hmono _).symm

theorem measurable_mean (hκ : IsMarkov κ) {f : S × X → ℝ} (hf : Measurable f) :
    Measurable fun s => (κ s).mean fun x => f (s, x) :=
  (hκ.measurable_lintegral hf.ofReal).toReal.sub (hκ.measurable_lintegral hf.neg.ofReal).toReal

end IsMarkov

theorem IsProb.bind (hμ : μ.IsProb) {η : X → Law Y} (hη : IsMarkov η) : (μ >>= η).IsProb := by
  have hmeas {f : Y → ℝ≥0∞} (hf : Measurable f) : Measurable fun x => ∫⁻ y, f y ∂η x :=
    hη.measurable_lintegral (hf.comp .snd)
  refine ⟨?_, fun hf hg => ?_, fun c f hf => ?_, fun hf hmono => ?_⟩ <;> simp only [lintegral_bind]
  · simp only [(hη.isProb _).lintegral_one, hμ.lintegral_one]
  · simp only [(hη.isProb _).lintegral_add hf hg, hμ.lintegral_add (hmeas hf) (hmeas hg)]
  · simp only [(hη.isProb _).lintegral_const_mul c hf, hμ.lintegral_const_mul c (hmeas hf)]
  · simp only [(hη.isProb _).lintegral_iSup hf hmono]
    exact hμ.lintegral_iSup (fun n => hmeas (hf n)) fun x n =>
      (hη.isProb x).lintegral_mono (hf n) (hf (n + 1)) (hmono · n)

theorem IsMarkov.bind (hκ : IsMarkov κ) {η : S → X → Law Y}
    (hη : IsMarkov fun p : S × X => η p.1 p.2) : IsMarkov fun s => κ s >>= η s where
  isProb s := (hκ.isProb s).bind (hη.comp ((Measurable.const s).prodMk .id))
  measurable_prob hA := hκ.measurable_lintegral (hη.measurable_prob hA)

/-- Tonelli's theorem. -/
theorem IsProb.lintegral_swap (hμ : μ.IsProb) (hν : ν.IsProb) {f : X → Y → ℝ≥0∞}
    (hf : Measurable fun p : X × Y => f p.1 p.2) :
    ∫⁻ x, ∫⁻ y, f x y ∂ν ∂μ = ∫⁻ y, ∫⁻ x, f x y ∂μ ∂ν := by
  have hxy : (μ >>= fun x => ν >>= fun y => pure (x, y)).IsProb :=
    hμ.bind (hν.isMarkov.bind (isMarkov_pure .id))
  have hyx : (ν >>= fun y => μ >>= fun x => pure (x, y)).IsProb :=
    hν.bind (hμ.isMarkov.bind (isMarkov_pure (Measurable.snd.prodMk .fst)))
  refine hxy.same_of_piSystem hyx isPiSystem_isRectangle (fun _ => .rfl) ?_ _ hf
  rintro _ ⟨A, B, hA, hB, rfl⟩
  simp only [prob, lintegral_bind, lintegral_pure, indicator_and,
    hν.lintegral_const_mul _ hB.indicator, hμ.lintegral_mul_const _ hA.indicator]

end Tiltwise.Law
