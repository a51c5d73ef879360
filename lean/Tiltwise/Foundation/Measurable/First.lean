import Tiltwise.Foundation.Law.Defs
import Tiltwise.Foundation.Measurable.ENNReal

/-!
# The first index at which something holds
-/

namespace Tiltwise
open Lean.Grind Std ENNReal

variable {X Y : Type} {P : Nat → Prop} {m n : Nat}

theorem IsFirst.unique (hm : IsFirst P m) (hn : IsFirst P n) : m = n := by
  have := hm.2 n
  have := hn.2 m
  grind [IsFirst]

theorem exists_isFirst (h : P n) : ∃ m, IsFirst P m := by
  induction n using Nat.strongRecOn with
  | ind n ih =>
    by_cases hearlier : ∃ i, i < n ∧ P i
    · obtain ⟨i, hi, hP⟩ := hearlier
      exact ih i hi hP
    · exact ⟨n, h, fun i hi hP => hearlier ⟨i, hi, hP⟩⟩

theorem forall_not_or_isFirst (P : Nat → Prop) : (∀ n, ¬P n) ∨ ∃ n, IsFirst P n :=
  (Classical.em (∃ n, P n)).symm.imp not_exists.1 fun ⟨_, h⟩ => exists_isFirst h

theorem atFirst_of_isFirst (h : IsFirst P n) (g : Nat → Y) (y : Y) : atFirst P g y = g n := by
  rw [atFirst, dif_pos ⟨n, h⟩, (Classical.choose_spec (⟨n, h⟩ : ∃ n, IsFirst P n)).unique h]

theorem atFirst_of_forall_not (h : ∀ n, ¬P n) (g : Nat → Y) (y : Y) : atFirst P g y = y :=
  dif_neg fun ⟨n, hn⟩ => h n hn.1

/-- Splitting on which index comes first. -/
theorem apply_atFirst (f : Y → ℝ≥0∞) (P : Nat → Prop) (g : Nat → Y) (y : Y) :
    f (atFirst P g y) = ∑' n, f (g n) * 𝟙[IsFirst P n] + f y * 𝟙[∀ n, ¬P n] := by
  rcases forall_not_or_isFirst P with h | ⟨n, h⟩
  · simp [atFirst_of_forall_not h, IsFirst, h]
  · have hsome : ¬∀ n, ¬P n := fun hnone => hnone n h.1
    rw [tsum_eq_single n fun i hi => by simp [show ¬IsFirst P i from fun h' => hi (h'.unique h)]]
    simp only [atFirst_of_isFirst h, h, hsome]
    simp

variable [MeasurableSpace X] [MeasurableSpace Y] {A : Nat → X → Prop}

theorem MeasurableSet.isFirst (hA : ∀ n, MeasurableSet (A n)) (n : Nat) :
    MeasurableSet fun x => IsFirst (A · x) n :=
  (hA n).and (.forall_lt (fun i => (hA i).not) n)

theorem Measurable.atFirst (hA : ∀ n, MeasurableSet (A n)) {g : Nat → X → Y}
    (hg : ∀ n, Measurable (g n)) (y : Y) : Measurable fun x => atFirst (A · x) (g · x) y := by
  intro B hB
  have hsome := MeasurableSet.iUnion fun n => (MeasurableSet.isFirst hA n).and (hg n B hB)
  have hnone := (MeasurableSet.iInter fun n => (hA n).not).and (.const (B y))
  refine (hsome.or hnone).congr fun x => ?_
  rcases forall_not_or_isFirst (A · x) with h | ⟨n, h⟩
  · simp only [atFirst_of_forall_not h]
    simp [IsFirst, h]
  · simp only [atFirst_of_isFirst h]
    exact ⟨fun | .inl ⟨m, hm, hB⟩ => hm.unique h ▸ hB | .inr ⟨hnone, _⟩ => (hnone n h.1).elim,
      fun hB => .inl ⟨n, h, hB⟩⟩

end Tiltwise
