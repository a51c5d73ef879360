import Tiltwise.Foundation.Measure.FiniteProduct
import Tiltwise.Foundation.Measure.Outer

/-!
# Infinite iid sequences exist

On any measurable space. The law is the largest outer measure that gives no cylinder more than its
probability under finitely many draws.
-/

noncomputable section
namespace Tiltwise
open Lean.Grind Std ENNReal Law

variable {X : Type} [MeasurableSpace X] {μ : Law X}

namespace Product
variable {pad : X}

/-- A measurable condition on the first `length` terms of a sequence. -/
structure Cylinder (X : Type) [MeasurableSpace X] where
  set : (Nat → X) → Prop
  length : Nat
  measurableSet : MeasurableSet set
  dependsOn : DependsOn length set

namespace Cylinder

def not (C : Cylinder X) : Cylinder X :=
  ⟨(¬C.set ·), C.length, C.measurableSet.not, C.dependsOn.comp Not⟩

def and (C D : Cylinder X) : Cylinder X where
  set ω := C.set ω ∧ D.set ω
  length := C.length + D.length
  measurableSet := C.measurableSet.and D.measurableSet
  dependsOn ω ω' h := by
    simp only [C.dependsOn.mono (Nat.le_add_right _ _) ω ω' h,
      D.dependsOn.mono (Nat.le_add_left _ _) ω ω' h]

def box (n : Nat) {A : Nat → X → Prop} (hA : ∀ i, MeasurableSet (A i)) : Cylinder X where
  set ω := ∀ i < n, A i (ω i)
  length := n
  measurableSet := Generated.basic ⟨n, A, hA, rfl⟩
  dependsOn ω ω' h := propext (forall_congr' fun i => forall_congr' fun hi => by rw [h i hi])

def size (μ : Law X) (pad : X) (C : Cylinder X) : ℝ≥0∞ := (draws μ pad C.length).prob C.set

theorem size_split (hμ : μ.IsProb) (C D : Cylinder X) :
    (C.and D).size μ pad + (C.and D.not).size μ pad = C.size μ pad := by
  refine ((isProb_draws hμ pad (C.length + D.length)).prob_or (C.and D).measurableSet
    (C.and D.not).measurableSet fun _ h h' => h'.2 h.2).symm.trans ?_
  refine Eq.trans (prob_congr fun ω => ?_)
    (lintegral_draws_of_le hμ (C.dependsOn.comp indicator) (Nat.le_add_right _ D.length))
  by_cases h : D.set ω <;> simp [and, not, h]

end Cylinder

/-- Some adapted family of value at most `c` rises to 1 on all of `A`. -/
def Covers (μ : Law X) (pad : X) (A : (Nat → X) → Prop) (c : ℝ≥0∞) : Prop :=
  ∃ f, Adapted f ∧ value μ pad f ≤ c ∧ ∀ ω, A ω → 1 ≤ ⨆ n, f n ω

def outer (μ : Law X) (pad : X) : ((Nat → X) → Prop) → ℝ≥0∞ :=
  largestOuter Cylinder.set (Cylinder.size μ pad)

variable (hμ : μ.IsProb)
include hμ

theorem covers_cylinder (C : Cylinder X) : Covers μ pad C.set (C.size μ pad) := by
  have hdep := C.dependsOn.comp indicator
  refine ⟨fun n ω => 𝟙[C.length ≤ n ∧ C.set ω], ⟨fun n => ?_, fun n => ?_, fun ω n => ?_⟩,
    iSup_le fun n => ?_, fun ω h => le_iSup_of_le C.length (by simp [h])⟩
  · exact ((MeasurableSet.const _).and C.measurableSet).indicator
  · by_cases h : C.length ≤ n
    · simpa [h] using hdep.mono h
    · simp [h, DependsOn]
  · exact indicator_mono fun h => ⟨by omega, h.2⟩
  · by_cases h : C.length ≤ n
    · simpa [h, Cylinder.size, prob] using le_of_eq (lintegral_draws_of_le hμ hdep h)
    · simp [h, (isProb_draws hμ pad n).lintegral_const]

theorem covers_tsum (A : (Nat → X) → Prop) (B : Nat → (Nat → X) → Prop) (c : Nat → ℝ≥0∞)
    (hcover : ∀ ω, A ω → ∃ i, B i ω) (hB : ∀ i, Covers μ pad (B i) (c i)) :
    Covers μ pad A (tsum c) := by
  obtain ⟨F, hF⟩ := Classical.axiomOfChoice hB
  refine ⟨fun n ω => ∑' i, F i n ω, ⟨fun n => ?_, fun n ω ω' h => ?_, fun ω n => ?_⟩,
    iSup_le fun n => ?_, fun ω hω => ?_⟩
  · exact .tsum fun i => (hF i).1.measurable n
  · exact tsum_congr fun i => (hF i).1.dependsOn n ω ω' h
  · exact tsum_le_tsum fun i => (hF i).1.increasing ω n
  · rw [(isProb_draws hμ pad n).lintegral_tsum fun i => (hF i).1.measurable n]
    exact tsum_le_tsum fun i => iSup_le_iff.1 (hF i).2.1 n
  · obtain ⟨i, hi⟩ := hcover ω hω
    exact le_trans ((hF i).2.2 ω hi) (iSup_le fun n => le_iSup_of_le n (le_tsum (F · n ω) i))

theorem isOuter_covers : IsOuter fun A => sInf (Covers μ pad A) := by
  refine isOuter_sInf ⟨_, adapted_const 0, ?_, by simp⟩
    (fun _ => ⟨_, adapted_const top, by simp, by simp⟩) (covers_tsum hμ)
  exact iSup_le fun n => le_of_eq ((isProb_draws hμ pad n).lintegral_const 0)

theorem outer_cylinder (C : Cylinder X) : outer μ pad C.set = C.size μ pad := by
  refine le_antisymm (largestOuter_le C fun _ => id) (le_trans (le_sInf ?_)
    ((isOuter_covers hμ).le_largestOuter (fun C => sInf_le (covers_cylinder hμ C)) C.set))
  intro c ⟨f, hf, hvalue, hrise⟩
  refine le_trans (lintegral_le_value hμ C.measurableSet.indicator (C.dependsOn.comp indicator) hf
    fun ω => ?_) hvalue
  by_cases h : C.set ω <;> simp [h, hrise]

theorem splits_outer (A : (Nat → X) → Prop) (hA : MeasurableSet A) : Splits (outer μ pad) A := by
  have hcylinder (D : Cylinder X) : Splits (outer μ pad) D.set := splits_largestOuter fun C =>
    Cylinder.size_split hμ C D ▸
      add_le_add (largestOuter_le (C.and D) fun _ => id) (largestOuter_le (C.and D.not) fun _ => id)
  exact isOuter_largestOuter.splits_of_dynkin (fun _ ⟨n, _, hA, h⟩ => h ▸ hcylinder (.box n hA))
    (Generated.dynkin isPiSystem_isBox hA)

end Product

namespace Law.IsProb
open Product

theorem iid_spec (hμ : μ.IsProb) : μ.iid.IsIID μ := by
  obtain ⟨pad⟩ := hμ.nonempty
  let m := IsOuter.toMeasure (m := outer μ pad) isOuter_largestOuter (splits_outer hμ) fun _ => True
  have hbox (n : Nat) {A : Nat → X → Prop} (hA : ∀ i, MeasurableSet (A i)) :
      m.of (fun ω => ∀ i < n, A i (ω i)) = prod (fun i => μ.prob (A i)) n := by
    simpa [m, IsOuter.toMeasure, Cylinder.box]
      using (outer_cylinder hμ (pad := pad) (.box n hA)).trans (prob_draws_box hμ n hA)
  have hmass : m.of (fun _ => True) = 1 := by simpa [prod] using hbox 0 fun _ => .const True
  exact Classical.epsilon_spec (p := (IsIID · μ)) ⟨m.toLaw, m.isProb_toLaw hmass, fun n _ hA =>
    (m.prob_toLaw (Cylinder.box n hA).measurableSet).trans (hbox n hA)⟩

theorem iid (hμ : μ.IsProb) : μ.iid.IsProb := hμ.iid_spec.toIsProb

/-- An iid sequence is one draw followed by an independent iid sequence. -/
theorem lintegral_iid (hμ : μ.IsProb) {f : (Nat → X) → ℝ≥0∞} (hf : Measurable f) :
    ∫⁻ ω, f ω ∂μ.iid = ∫⁻ a, ∫⁻ ω, f (cons a ω) ∂μ.iid ∂μ := by
  have hcons : (μ >>= fun a => μ.iid >>= fun ω => pure (cons a ω)).IsProb :=
    hμ.bind (hμ.iid.isMarkov.bind (isMarkov_pure .cons))
  refine hμ.iid.same_of_piSystem hcons isPiSystem_isBox (fun _ => .rfl) ?_ f hf
  rintro _ ⟨_ | n, A, hA, rfl⟩
  · simp [hμ.iid.prob_const, hcons.prob_const]
  · have htail := MeasurableSet.forall_lt (fun i => Measurable.eval i _ (hA (i + 1))) n
    rw [hμ.iid_spec.prob_box _ hA, prod, ← hμ.iid_spec.prob_box n fun i => hA (i + 1)]
    simp only [prob, lintegral_bind, lintegral_pure, Nat.forall_lt_succ_left, cons_zero, cons_succ,
      indicator_and, hμ.iid.lintegral_const_mul _ htail.indicator,
      hμ.lintegral_mul_const _ (hA 0).indicator]

/-- The first term is independent of the rest. -/
theorem lintegral_head_mul_tail (hμ : μ.IsProb) {f : X → ℝ≥0∞} {g : (Nat → X) → ℝ≥0∞}
    (hf : Measurable f) (hg : Measurable g) :
    ∫⁻ ω, f (ω 0) * g (fun i => ω (i + 1)) ∂μ.iid = (∫⁻ x, f x ∂μ) * ∫⁻ ω, g ω ∂μ.iid := by
  rw [hμ.lintegral_iid ((hf.comp (.eval 0)).mul (hg.comp (.of_eval fun i => .eval (i + 1))))]
  simp only [cons_zero, cons_succ, hμ.iid.lintegral_const_mul _ hg, hμ.lintegral_mul_const _ hf]

end Law.IsProb
end Tiltwise
