import Tiltwise.Foundation.ENNReal.Basic

/-!
# Suprema and infima in `[0, ∞]`

The supremum of an increasing sequence is its limit, and is the only kind of limit that the measure
theory here needs. Addition and multiplication are continuous along such limits.
-/

noncomputable section
namespace Tiltwise.ENNReal
open Lean.Grind Std

variable {ι : Type} {a b : ℝ≥0∞}

theorem exists_isLUB_of_bounded {f : ι → ℝ≥0∞} {y : ℝ} (hy : 0 ≤ y) (h : ∀ i, f i ≤ ofReal y) :
    ∃ s : ℝ≥0∞, ∀ b, s ≤ b ↔ ∀ i, f i ≤ b := by
  obtain ⟨g, hg⟩ := Classical.axiomOfChoice fun i => exists_eq_ofReal hy (h i)
  obtain ⟨s, hs⟩ := Real.exists_isLUB (fun x => x = 0 ∨ ∃ i, x = g i) ⟨0, .inl rfl⟩
    ⟨y, fun x hx => hx.elim (· ▸ hy) fun ⟨i, hi⟩ => hi ▸ (hg i).2.1⟩
  refine ⟨finite s ((hs s).1 (le_refl s) 0 (.inl rfl)), fun b => ?_⟩
  cases b with
  | top => simp
  | finite z hz =>
    simp only [fun i => (hg i).2.2, ofReal_eq (hg _).1, finite_le_finite, hs]
    exact ⟨fun h i => h _ (.inr ⟨i, rfl⟩), fun h x hx => hx.elim (· ▸ hz) fun ⟨i, hi⟩ => hi ▸ h i⟩

theorem exists_isLUB (f : ι → ℝ≥0∞) : ∃ s : ℝ≥0∞, ∀ b, s ≤ b ↔ ∀ i, f i ≤ b := by
  by_cases h : ∃ y, 0 ≤ y ∧ ∀ i, f i ≤ ofReal y
  · obtain ⟨y, hy, h⟩ := h
    exact exists_isLUB_of_bounded hy h
  · refine ⟨top, fun b => ?_⟩
    cases b with
    | top => simp
    | finite y hy => exact ⟨False.elim, fun hle => h ⟨y, hy, ofReal_eq hy ▸ hle⟩⟩

/-- The least upper bound of a family. -/
def iSup (f : ι → ℝ≥0∞) : ℝ≥0∞ := Classical.choose (exists_isLUB f)

@[inherit_doc] scoped notation "⨆ " i ", " f:60 => iSup fun i => f

theorem iSup_le_iff {f : ι → ℝ≥0∞} : iSup f ≤ b ↔ ∀ i, f i ≤ b :=
  Classical.choose_spec (exists_isLUB f) b

theorem iSup_le {f : ι → ℝ≥0∞} (h : ∀ i, f i ≤ b) : iSup f ≤ b := iSup_le_iff.2 h

theorem le_iSup (f : ι → ℝ≥0∞) (i : ι) : f i ≤ iSup f := iSup_le_iff.1 (le_refl _) i

theorem le_iSup_of_le {f : ι → ℝ≥0∞} (i : ι) (h : a ≤ f i) : a ≤ iSup f := le_trans h (le_iSup f i)

theorem lt_iSup_iff {f : ι → ℝ≥0∞} : b < iSup f ↔ ∃ i, b < f i := by simp [lt_def, iSup_le_iff]

theorem iSup_congr {f g : ι → ℝ≥0∞} (h : ∀ i, f i = g i) : iSup f = iSup g :=
  congrArg iSup (funext h)

@[simp] theorem iSup_const (a : ℝ≥0∞) : iSup (fun _ : Nat => a) = a :=
  le_antisymm (iSup_le fun _ => le_refl a) (le_iSup (fun _ : Nat => a) 0)

theorem iSup_comm (f : Nat → Nat → ℝ≥0∞) : (⨆ i, ⨆ j, f i j) = ⨆ j, ⨆ i, f i j := by
  apply le_antisymm <;>
    exact iSup_le fun i => iSup_le fun j => le_iSup_of_le j (le_iSup_of_le i (le_refl _))

theorem indicator_exists (p : Nat → Prop) : 𝟙[∃ n, p n] = ⨆ n, 𝟙[p n] := by
  refine le_antisymm ?_ (iSup_le fun n => indicator_mono fun h => ⟨n, h⟩)
  by_cases h : ∃ n, p n
  · obtain ⟨n, hn⟩ := h
    exact le_iSup_of_le n (indicator_mono fun _ => hn)
  · simp [h]

/-! ## Continuity of arithmetic -/

theorem add_iSup_le {f : Nat → ℝ≥0∞} (h : ∀ i, a + f i ≤ b) : a + iSup f ≤ b := by
  have hab : a ≤ b := le_trans (le_self_add _ _) (h 0)
  match a, b, hab with
  | _, top, _ => exact le_top _
  | finite x hx, finite y hy, (hxy : x ≤ y) =>
    have : iSup f ≤ finite (y - x) (by grind) := iSup_le fun i => by
      have hi := h i
      revert hi
      cases f i <;> simp <;> grind
    exact le_trans (add_le_add (le_refl _) this) (by simp; grind)

theorem add_iSup (a : ℝ≥0∞) (f : Nat → ℝ≥0∞) : a + iSup f = ⨆ i, a + f i :=
  le_antisymm (add_iSup_le (le_iSup fun i => a + f i))
    (iSup_le fun i => add_le_add (le_refl a) (le_iSup f i))

theorem iSup_add (f : Nat → ℝ≥0∞) (a : ℝ≥0∞) : iSup f + a = ⨆ i, f i + a := by
  simp only [Semiring.add_comm _ a, add_iSup]

theorem mul_iSup_le {f : Nat → ℝ≥0∞} (h : ∀ i, a * f i ≤ b) : a * iSup f ≤ b := by
  match a, b with
  | _, top => exact le_top _
  | top, finite y hy =>
    suffices iSup f = 0 by simp [this]
    refine eq_zero_of_le (iSup_le fun i => ?_)
    have hi := h i
    revert hi
    cases f i <;> simp [top_mul_finite, zero_def]
    split <;> simp [*]
  | finite x hx, b =>
    rw [← ofReal_eq hx] at h ⊢
    by_cases hzero : x = 0
    · simp [hzero]
    have hinv := ofReal_inv_mul (x := x) (by grind)
    have : iSup f ≤ ofReal x⁻¹ * b := iSup_le fun i => by
      simpa [← Semiring.mul_assoc, hinv] using mul_le_mul_left (ofReal x⁻¹) (h i)
    simpa [← Semiring.mul_assoc, CommSemiring.mul_comm (ofReal x) (ofReal x⁻¹), hinv]
      using mul_le_mul_left (ofReal x) this

theorem mul_iSup (a : ℝ≥0∞) (f : Nat → ℝ≥0∞) : a * iSup f = ⨆ i, a * f i :=
  le_antisymm (mul_iSup_le (le_iSup fun i => a * f i))
    (iSup_le fun i => mul_le_mul_left a (le_iSup f i))

/-- Each term is at most the next. -/
def Increasing (f : Nat → ℝ≥0∞) : Prop := ∀ n, f n ≤ f (n + 1)

variable {f g : Nat → ℝ≥0∞}

theorem Increasing.le (hf : Increasing f) {m n : Nat} (h : m ≤ n) : f m ≤ f n := by
  induction h with
  | refl => exact le_refl _
  | step _ ih => exact le_trans ih (hf _)

theorem Increasing.const_mul (hf : Increasing f) (c : ℝ≥0∞) : Increasing fun n => c * f n :=
  fun n => mul_le_mul_left c (hf n)

theorem iSup_add_iSup (hf : Increasing f) (hg : Increasing g) :
    iSup f + iSup g = ⨆ n, f n + g n := by
  refine le_antisymm (add_iSup_le fun j => ?_)
    (iSup_le fun i => add_le_add (le_iSup f i) (le_iSup g i))
  rw [iSup_add]
  exact iSup_le fun i => le_iSup_of_le (i + j) (add_le_add (hf.le (by omega)) (hg.le (by omega)))

theorem iSup_succ (hf : Increasing f) : (⨆ n, f (n + 1)) = iSup f :=
  le_antisymm (iSup_le fun _ => le_iSup f _) (iSup_le fun n => le_iSup_of_le n (hf n))

/-! ## Infima -/

/-- The greatest lower bound of a set. -/
def sInf (P : ℝ≥0∞ → Prop) : ℝ≥0∞ := iSup fun b : {b : ℝ≥0∞ // ∀ c, P c → b ≤ c} => b.1

variable {P : ℝ≥0∞ → Prop}

theorem sInf_le (h : P a) : sInf P ≤ a := iSup_le fun b => b.2 a h

theorem le_sInf (h : ∀ c, P c → b ≤ c) : b ≤ sInf P :=
  le_iSup_of_le (ι := Subtype _) ⟨b, h⟩ (le_refl b)

/-- A nonempty set comes within `ε` of its infimum. -/
theorem exists_le_sInf_add (hne : P a) {ε : ℝ} (hε : 0 < ε) :
    ∃ c, P c ∧ c ≤ sInf P + ofReal ε := by
  refine Classical.byContradiction fun hnone => ?_
  have : sInf P = top := eq_top_of_add_le hε <| le_sInf fun c hc =>
    le_of_lt (lt_def.2 fun hle => hnone ⟨c, hc, hle⟩)
  exact hnone ⟨a, hne, by simp [this]⟩

end Tiltwise.ENNReal
