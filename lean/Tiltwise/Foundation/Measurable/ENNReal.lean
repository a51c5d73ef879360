import Tiltwise.Foundation.ENNReal.Greedy
import Tiltwise.Foundation.ENNReal.Series
import Tiltwise.Foundation.Measurable.Basic

/-!
# Measurable functions into `[0, ∞]`

They are the increasing limits of simple functions (`Measurable.induction`), and so are closed under
sums and products.
-/

namespace Tiltwise
open Lean.Grind Std ENNReal

variable {X : Type} [MeasurableSpace X]

namespace Real

theorem measurableSet_gt (t : ℝ) : MeasurableSet (t < ·) := Generated.basic ⟨t, rfl⟩

theorem measurableSet_le (t : ℝ) : MeasurableSet (· ≤ t) :=
  (measurableSet_gt t).not.congr (by grind)

theorem measurableSet_ge (t : ℝ) : MeasurableSet (t ≤ ·) := by
  refine (MeasurableSet.iInter fun n => measurableSet_gt (t - invSucc n)).congr fun x => ⟨?_, ?_⟩
  · refine fun h => Classical.byContradiction fun _ => ?_
    obtain ⟨n, _⟩ := exists_invSucc_lt (ε := t - x) (by grind)
    have := h n
    grind
  · intro _ n
    have := invSucc_pos n
    grind

/-- An upward closed set is empty, everything, or a ray. -/
theorem measurableSet_of_upward {U : ℝ → Prop} (h : ∀ a b, a ≤ b → U a → U b) :
    MeasurableSet U := by
  by_cases hconst : ∀ a b, U a → U b
  · exact (MeasurableSet.const (U 0)).congr fun x => ⟨hconst _ _, hconst _ _⟩
  obtain ⟨a, b, ha, hb⟩ : ∃ a b, U a ∧ ¬U b := by grind
  have hsep (x y : ℝ) (hx : ¬U x) (hy : U y) : x ≤ y := by
    have := h y x
    grind
  obtain ⟨s, hs⟩ := exists_isLUB (¬U ·) ⟨b, hb⟩ ⟨a, fun x hx => hsep x a hx ha⟩
  have habove (y : ℝ) (hy : U y) : s ≤ y := (hs y).2 fun x hx => hsep x y hx hy
  have hbelow := (hs s).1 (le_refl s)
  by_cases hU : U s
  · exact (measurableSet_ge s).congr fun x => ⟨fun hx => h s x hx hU, habove x⟩
  · refine (measurableSet_gt s).congr fun x => ?_
    have := habove x
    have := hbelow x
    grind

end Real

theorem ENNReal.exists_le_nat_iff {a : ℝ≥0∞} : (∃ n : Nat, ¬(n : ℝ≥0∞) < a) ↔ a ≠ top := by
  simp only [← ofReal_natCast, ofReal_eq (Real.cast_nonneg _), lt_def, Classical.not_not]
  cases a with
  | top => simp
  | finite x _ => simpa using (Real.exists_lt_nat x).imp fun _ => le_of_lt

namespace Measurable
variable {f g : X → ℝ≥0∞} {A : X → Prop}

theorem of_gt (h : ∀ t, MeasurableSet fun x => t < f x) : Measurable f :=
  Generated.preimage fun _ ⟨t, ht⟩ => ht ▸ h t

theorem gt (hf : Measurable f) (t : ℝ≥0∞) : MeasurableSet fun x => t < f x :=
  hf (t < ·) (Generated.basic ⟨t, rfl⟩)

theorem ne_top (hf : Measurable f) : MeasurableSet fun x => f x ≠ top :=
  (MeasurableSet.iUnion fun n : Nat => (hf.gt n).not).congr fun _ => exists_le_nat_iff

theorem toReal (hf : Measurable f) : Measurable fun x => (f x).toReal := by
  refine Generated.preimage ?_
  rintro _ ⟨t, rfl⟩
  by_cases ht : 0 ≤ t
  · refine ((hf.gt (finite t ht)).and hf.ne_top).congr fun x => ?_
    cases f x <;> simp [lt_def, ENNReal.toReal] <;> grind
  · refine (MeasurableSet.const True).congr fun x => ?_
    cases f x <;> simp [ENNReal.toReal] <;> grind

theorem ofReal {f : X → ℝ} (hf : Measurable f) : Measurable fun x => ofReal (f x) :=
  of_gt fun t => hf (t < .ofReal ·) <| Real.measurableSet_of_upward fun _ _ hab ha =>
    lt_of_lt_of_le ha (ofReal_le_ofReal hab)

/-- A monotone function of a measurable function is measurable. -/
theorem monotone (hf : Measurable f) (φ : ℝ≥0∞ → ℝ≥0∞) (hφ : ∀ a b, a ≤ b → φ a ≤ φ b) :
    Measurable fun x => φ (f x) := by
  have hfinite : Measurable fun y : ℝ => φ (.ofReal y) := of_gt fun t =>
    Real.measurableSet_of_upward fun _ _ hab ha => lt_of_lt_of_le ha (hφ _ _ (ofReal_le_ofReal hab))
  refine piecewise hf.ne_top (hfinite.comp hf.toReal) (const (φ top)) (fun x => ?_) (by simp_all)
  cases f x with
  | top => simp
  | finite y hy => simp [ENNReal.toReal, ofReal_eq hy]

theorem const_mul (c : ℝ≥0∞) (hf : Measurable f) : Measurable fun x => c * f x :=
  hf.monotone (c * ·) fun _ _ => mul_le_mul_left c

theorem iSup {f : Nat → X → ℝ≥0∞} (hf : ∀ n, Measurable (f n)) : Measurable fun x => ⨆ n, f n x :=
  of_gt fun t => (MeasurableSet.iUnion fun n => (hf n).gt t).congr fun _ => lt_iSup_iff.symm

theorem _root_.Tiltwise.MeasurableSet.indicator (hA : MeasurableSet A) :
    Measurable fun x => 𝟙[A x] :=
  piecewise hA (const 1) (const 0) (by simp +contextual) (by simp +contextual)

theorem add_indicator (hf : Measurable f) (c : ℝ≥0∞) (hA : MeasurableSet A) :
    Measurable fun x => f x + c * 𝟙[A x] :=
  piecewise hA (hf.monotone (· + c) fun _ _ h => add_le_add h (le_refl c)) hf
    (by simp +contextual) (by simp +contextual)

theorem greedy_add_lt (hf : Measurable f) (n : Nat) (d : ℝ≥0∞) :
    MeasurableSet fun x => greedy (f x) n + d < f x := by
  induction n generalizing d with
  | zero => exact hf.gt (0 + d)
  | succ n ih =>
    have htaken := ih (greedyStep n)
    refine ((htaken.and (ih (greedyStep n + d))).or (htaken.not.and (ih d))).congr fun x => ?_
    by_cases h : greedy (f x) n + greedyStep n < f x <;> simp [greedy, h, Semiring.add_assoc]

/-- What holds of simple functions, and passes to increasing limits, holds of every measurable
function. -/
theorem induction {P : (X → ℝ≥0∞) → Prop} (hf : Measurable f) (zero : P fun _ => 0)
    (step : ∀ g c A, Measurable g → MeasurableSet A → P g → P fun x => g x + c * 𝟙[A x])
    (limit : ∀ g : Nat → X → ℝ≥0∞, (∀ n, Measurable (g n)) → (∀ x, Increasing (g · x)) →
      (∀ n, P (g n)) → P fun x => ⨆ n, g n x) : P f := by
  have h (n : Nat) : Measurable (fun x => greedy (f x) n) ∧ P fun x => greedy (f x) n := by
    induction n with
    | zero => exact ⟨const _, zero⟩
    | succ n ih =>
      have hA := hf.greedy_add_lt n (greedyStep n)
      exact ⟨ih.1.add_indicator _ hA, step _ _ _ ih.1 hA ih.2⟩
  simpa only [iSup_greedy]
    using limit _ (fun n => (h n).1) (fun x => increasing_greedy (f x)) fun n => (h n).2

theorem add (hf : Measurable f) (hg : Measurable g) : Measurable fun x => f x + g x := by
  refine hg.induction (P := fun g => Measurable fun x => f x + g x) (by simpa using hf) ?_ ?_
  · exact fun _ c _ _ hA ih => by simpa only [Semiring.add_assoc] using ih.add_indicator c hA
  · exact fun _ _ _ ih => by simpa only [add_iSup] using iSup ih

theorem mul (hf : Measurable f) (hg : Measurable g) : Measurable fun x => f x * g x := by
  refine hg.induction (P := fun g => Measurable fun x => f x * g x) (by simpa using const 0) ?_ ?_
  · refine fun _ c _ _ hA ih => piecewise hA (ih.add (hf.const_mul c)) ih ?_ (by simp +contextual)
    simp +contextual [Semiring.left_distrib, CommSemiring.mul_comm c]
  · exact fun _ _ _ ih => by simpa only [mul_iSup] using iSup ih

theorem natCast {k : X → Nat} (hk : Measurable k) : Measurable fun x => (k x : ℝ≥0∞) :=
  (of_nat fun n => (n : ℝ≥0∞)).comp hk

theorem sum {f : Nat → X → ℝ≥0∞} (hf : ∀ i, Measurable (f i)) :
    ∀ n, Measurable fun x => sum (f · x) n
  | 0 => const 0
  | n + 1 => (sum hf n).add (hf n)

theorem tsum {f : Nat → X → ℝ≥0∞} (hf : ∀ i, Measurable (f i)) : Measurable fun x => ∑' i, f i x :=
  iSup (sum hf)

end Measurable
end Tiltwise
