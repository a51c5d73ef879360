import Tiltwise.Foundation.Measure.Integral

/-!
# Carathéodory's construction

Given sizes for some basic sets, take the largest outer measure that exceeds none of them. It is a
measure on the σ-algebra of the sets that split every other set additively. Both the uniform law
and the law of an iid sequence are built this way.
-/

noncomputable section
namespace Tiltwise
open Lean.Grind Std ENNReal

variable {X ι : Type} {m : (X → Prop) → ℝ≥0∞} {A B C : X → Prop}

/-- An outer measure: zero on the empty set, monotone and countably subadditive. -/
structure IsOuter (m : (X → Prop) → ℝ≥0∞) : Prop where
  empty : m (fun _ => False) = 0
  cover {A : X → Prop} (B : Nat → X → Prop) : (∀ x, A x → ∃ n, B n x) → m A ≤ ∑' n, m (B n)

/-- `A` cuts every set into two parts whose sizes add up. -/
def Splits (m : (X → Prop) → ℝ≥0∞) (A : X → Prop) : Prop :=
  ∀ E : X → Prop, m (fun x => E x ∧ A x) + m (fun x => E x ∧ ¬A x) ≤ m E

namespace IsOuter
variable (hm : IsOuter m)
include hm

theorem le_add (h : ∀ x, A x → B x ∨ C x) : m A ≤ m B + m C := by
  have := hm.cover (A := A) (cons B (cons C fun _ _ => False)) fun x hx =>
    (h x hx).elim (⟨0, ·⟩) (⟨1, ·⟩)
  rw [tsum_eq_zero_add, tsum_eq_zero_add] at this
  simpa [hm.empty] using this

theorem mono (h : ∀ x, A x → B x) : m A ≤ m B := by
  simpa [hm.empty] using hm.le_add (C := fun _ => False) fun x hx => .inl (h x hx)

theorem null (h : ∀ x, ¬A x) : m A = 0 := eq_zero_of_le (hm.empty ▸ hm.mono h)

theorem split (hA : Splits m A) (E : X → Prop) :
    m E = m (fun x => E x ∧ A x) + m fun x => E x ∧ ¬A x :=
  le_antisymm (hm.le_add (by grind)) (hA E)

theorem le_iSup_of_splits {A : Nat → X → Prop} (hA : ∀ n, Splits m (A n))
    (hmono : ∀ n x, A n x → A (n + 1) x) (E : X → Prop) :
    m (fun x => E x ∧ ∃ n, A n x) ≤ ⨆ n, m fun x => E x ∧ A n x := by
  let ring := cons (fun x => E x ∧ A 0 x) fun n x => (E x ∧ A (n + 1) x) ∧ ¬A n x
  have hcover (x : X) : (E x ∧ ∃ n, A n x) → ∃ n, ring n x := by
    intro ⟨hE, n, hn⟩
    induction n with
    | zero => exact ⟨0, hE, hn⟩
    | succ n ih => exact Classical.byCases ih fun hnew => ⟨n + 1, ⟨hE, hn⟩, hnew⟩
  have hsum (n : Nat) : sum (fun i => m (ring i)) (n + 1) ≤ m fun x => E x ∧ A n x := by
    induction n with
    | zero => simp [sum, ring]
    | succ n ih =>
      rw [sum, hm.split (hA n) fun x => E x ∧ A (n + 1) x]
      exact add_le_add (le_trans ih (hm.mono fun x h => ⟨⟨h.1, hmono n x h.2⟩, h.2⟩)) (le_refl _)
  exact le_trans (hm.cover ring hcover)
    (iSup_le fun n => le_iSup_of_le n (le_trans (increasing_sum _ n) (hsum n)))

theorem splits_of_dynkin {C : (X → Prop) → Prop} (hC : ∀ A, C A → Splits m A) (hA : Dynkin C A) :
    Splits m A := by
  induction hA with
  | basic hA => exact hC _ hA
  | empty => simp [Splits, hm.empty]
  | compl _ ih => exact fun E => by simpa [Semiring.add_comm] using ih E
  | @disjoint A B _ _ _ ihA ihB =>
    intro E
    rw [hm.split ihA E, hm.split ihB fun x => E x ∧ ¬A x, ← Semiring.add_assoc]
    exact add_le_add (hm.le_add (by grind)) (hm.mono (by grind))
  | increasing hmono _ ih =>
    refine fun E => le_trans (add_le_add (hm.le_iSup_of_splits ih hmono E) (le_refl _)) ?_
    rw [iSup_add]
    exact iSup_le fun n => le_trans
      (add_le_add (le_refl _) (hm.mono fun x h => ⟨h.1, fun hn => h.2 ⟨n, hn⟩⟩)) (ih n E)

/-- The measure `A ↦ m (E ∩ A)`. -/
def toMeasure [MeasurableSpace X] (h : ∀ A, MeasurableSet A → Splits m A) (E : X → Prop) :
    Measure X where
  of A := m fun x => E x ∧ A x
  of_empty := hm.null (by simp)
  of_or {A B} hA _ hdisj := by
    rw [hm.split (h A hA)]
    congr 2 <;> exact set_ext (by grind)
  of_exists hA hmono := le_antisymm (hm.le_iSup_of_splits (fun n => h _ (hA n)) hmono E)
    (iSup_le fun n => hm.mono fun _ hx => ⟨hx.1, n, hx.2⟩)

end IsOuter

/-- Let `Covers A c` say that `A` can be covered at cost `c`. If covers can be added up, then the
least cost is an outer measure. -/
theorem isOuter_sInf {Covers : (X → Prop) → ℝ≥0∞ → Prop} (hempty : Covers (fun _ => False) 0)
    (htop : ∀ A, Covers A top)
    (hsum : ∀ (A : X → Prop) (B : Nat → X → Prop) (c : Nat → ℝ≥0∞), (∀ x, A x → ∃ n, B n x) →
      (∀ n, Covers (B n) (c n)) → Covers A (tsum c)) :
    IsOuter fun A => sInf (Covers A) where
  empty := eq_zero_of_le (sInf_le hempty)
  cover {A} B hB := le_of_forall_pos_le_add fun ε hε => by
    obtain ⟨δ, hδ, hδsum⟩ := exists_pos_tsum_eq hε
    obtain ⟨c, hc⟩ := Classical.axiomOfChoice fun n => exists_le_sInf_add (htop (B n)) (hδ n)
    rw [← hδsum, ← tsum_add]
    exact le_trans (sInf_le (hsum A B c hB fun n => (hc n).1)) (tsum_le_tsum fun n => (hc n).2)

/-! ## The largest outer measure below given sizes -/

/-- The largest outer measure that gives each `cell i` at most `size i`. -/
def largestOuter (cell : ι → X → Prop) (size : ι → ℝ≥0∞) (A : X → Prop) : ℝ≥0∞ :=
  iSup fun m : {m // IsOuter m ∧ ∀ i, m (cell i) ≤ size i} => m.1 A

variable {cell : ι → X → Prop} {size : ι → ℝ≥0∞}

theorem IsOuter.le_largestOuter (hm : IsOuter m) (h : ∀ i, m (cell i) ≤ size i) (A : X → Prop) :
    m A ≤ largestOuter cell size A :=
  le_iSup_of_le (ι := Subtype _) ⟨m, hm, h⟩ (le_refl _)

theorem isOuter_largestOuter : IsOuter (largestOuter cell size) where
  empty := eq_zero_of_le (iSup_le fun m => le_of_eq m.2.1.empty)
  cover B h := iSup_le fun m =>
    le_trans (m.2.1.cover B h) (tsum_le_tsum fun _ => m.2.1.le_largestOuter m.2.2 _)

theorem largestOuter_le (i : ι) (h : ∀ x, A x → cell i x) : largestOuter cell size A ≤ size i :=
  iSup_le fun m => le_trans (m.2.1.mono h) (m.2.2 i)

/-- A set that splits the cells splits everything. -/
theorem splits_largestOuter (h : ∀ i, largestOuter cell size (fun x => cell i x ∧ A x) +
    largestOuter cell size (fun x => cell i x ∧ ¬A x) ≤ size i) :
    Splits (largestOuter cell size) A := by
  have hm := isOuter_largestOuter (cell := cell) (size := size)
  refine IsOuter.le_largestOuter ⟨by simp [hm.empty], fun B hB => ?_⟩ h
  rw [tsum_add]
  refine add_le_add (hm.cover _ ?_) (hm.cover _ ?_) <;>
    exact fun x hx => (hB x hx.1).imp fun _ hn => ⟨hn, hx.2⟩

end Tiltwise
