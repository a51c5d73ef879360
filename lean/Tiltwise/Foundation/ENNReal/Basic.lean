import Tiltwise.Foundation.Real.Basic

/-!
# The extended nonnegative reals

Probabilities and integrals take values in `[0, ∞]`, where sums and suprema always exist.
As usual, `0 * ∞ = 0`.
-/

noncomputable section
namespace Tiltwise
open Lean.Grind Std

/-- `[0, ∞]`. -/
inductive ENNReal
  | finite (x : ℝ) (nonneg : 0 ≤ x)
  | top

scoped notation "ℝ≥0∞" => ENNReal

namespace ENNReal

/-- A real as an element of `[0, ∞]`; negative numbers go to `0`. -/
def ofReal (x : ℝ) : ℝ≥0∞ := if h : 0 ≤ x then finite x h else finite 0 (le_refl 0)

/-- An element of `[0, ∞]` as a real; `∞` goes to `0`. -/
def toReal : ℝ≥0∞ → ℝ
  | finite x _ => x
  | top => 0

protected def add : ℝ≥0∞ → ℝ≥0∞ → ℝ≥0∞
  | finite a _, finite b _ => finite (a + b) (by grind)
  | _, _ => top

open Classical in
protected def mul : ℝ≥0∞ → ℝ≥0∞ → ℝ≥0∞
  | finite a ha, finite b hb => finite (a * b) (Real.mul_nonneg ha hb)
  | finite a ha, top | top, finite a ha => if a = 0 then finite a ha else top
  | top, top => top

protected def le : ℝ≥0∞ → ℝ≥0∞ → Prop
  | finite a _, finite b _ => a ≤ b
  | _, top => True
  | top, _ => False

def ofNat (n : Nat) : ℝ≥0∞ := finite n (Real.cast_nonneg n)

protected def pow (x : ℝ≥0∞) : Nat → ℝ≥0∞
  | 0 => ofNat 1
  | n + 1 => (x.pow n).mul x

/-! ## The semiring -/

section Laws
variable (a b c : ℝ≥0∞)

private theorem ofNat_zero : ofNat 0 = finite 0 (le_refl 0) := by simp [ofNat]

private theorem ofNat_one : ofNat 1 = finite 1 (by grind) := by simp [ofNat, Semiring.natCast_one]

private theorem add_zero' : a.add (ofNat 0) = a := by
  cases a <;> simp only [ofNat_zero, ENNReal.add] <;> grind

private theorem add_comm' : a.add b = b.add a := by
  cases a <;> cases b <;> simp only [ENNReal.add] <;> grind

private theorem add_assoc' : (a.add b).add c = a.add (b.add c) := by
  cases a <;> cases b <;> cases c <;> simp only [ENNReal.add] <;> grind

private theorem mul_comm' : a.mul b = b.mul a := by
  cases a <;> cases b <;> simp [ENNReal.mul] <;> grind

private theorem mul_assoc' : (a.mul b).mul c = a.mul (b.mul c) := by
  cases a <;> cases b <;> cases c <;> grind [ENNReal.mul, Real.mul_eq_zero]

private theorem mul_add' : a.mul (b.add c) = (a.mul b).add (a.mul c) := by
  cases a <;> cases b <;> cases c <;> simp only [ENNReal.mul, ENNReal.add, finite.injEq] <;> grind

private theorem mul_one' : a.mul (ofNat 1) = a := by
  cases a <;> simp only [ofNat_one, ENNReal.mul] <;> grind

private theorem zero_mul' : (ofNat 0).mul a = ofNat 0 := by
  cases a <;> simp only [ofNat_zero, ENNReal.mul] <;> grind

end Laws

instance : CommSemiring ℝ≥0∞ where
  add := .add
  mul := .mul
  natCast := ⟨ofNat⟩
  ofNat n := ⟨ofNat n⟩
  nsmul := ⟨fun n => (ofNat n).mul⟩
  npow := ⟨.pow⟩
  add_zero := add_zero'
  add_comm := add_comm'
  add_assoc := add_assoc'
  mul_assoc := mul_assoc'
  mul_comm := mul_comm'
  mul_one := mul_one'
  one_mul a := (mul_comm' _ _).trans (mul_one' a)
  left_distrib := mul_add'
  right_distrib a b c := by
    show (a.add b).mul c = (a.mul c).add (b.mul c)
    simp only [mul_comm' _ c, mul_add']
  zero_mul := zero_mul'
  mul_zero a := (mul_comm' _ _).trans (zero_mul' a)
  pow_zero _ := rfl
  pow_succ _ _ := rfl
  ofNat_succ n := by
    show ofNat (n + 1) = (ofNat n).add (ofNat 1)
    rw [ofNat_one]
    simp [ofNat, ENNReal.add, Real.cast_succ]

instance : NatCast ℝ≥0∞ := Semiring.natCast

attribute [simp] Semiring.add_zero Semiring.mul_one Semiring.one_mul Semiring.zero_mul
  Semiring.mul_zero Semiring.pow_zero

variable {a b c d : ℝ≥0∞} {x y : ℝ}

theorem zero_def : (0 : ℝ≥0∞) = finite 0 (le_refl 0) := ofNat_zero

theorem one_def : (1 : ℝ≥0∞) = finite 1 (by grind) := ofNat_one

@[simp] theorem cast_zero : ((0 : Nat) : ℝ≥0∞) = 0 := rfl

@[simp] theorem zero_add (a : ℝ≥0∞) : 0 + a = a := by grind

@[simp] theorem finite_add {hx hy} : finite x hx + finite y hy = finite (x + y) (by grind) := rfl

@[simp] theorem top_add (a : ℝ≥0∞) : top + a = top := rfl

@[simp] theorem add_top (a : ℝ≥0∞) : a + top = top := by cases a <;> rfl

@[simp] theorem finite_mul {hx hy} :
    finite x hx * finite y hy = finite (x * y) (Real.mul_nonneg hx hy) := rfl

open Classical in
theorem top_mul_finite {hx} : top * finite x hx = if x = 0 then finite x hx else top := rfl

@[simp] theorem top_mul_top : top * top = top := rfl

theorem pow_succ' (a : ℝ≥0∞) (n : Nat) : a ^ (n + 1) = a * a ^ n := by
  rw [Semiring.pow_succ, CommSemiring.mul_comm]

/-! ## The order -/

instance : LE ℝ≥0∞ := ⟨ENNReal.le⟩

instance : LT ℝ≥0∞ := ⟨fun a b => ¬b ≤ a⟩

theorem lt_def : a < b ↔ ¬b ≤ a := .rfl

@[simp] theorem finite_le_finite {hx hy} : finite x hx ≤ finite y hy ↔ x ≤ y := .rfl

@[simp] theorem le_top (a : ℝ≥0∞) : a ≤ top := by cases a <;> trivial

@[simp] theorem not_top_le_finite {hx} : ¬top ≤ finite x hx := id

instance : IsLinearOrder ℝ≥0∞ where
  le_refl a := by cases a <;> simp
  le_trans a b c := by cases a <;> cases b <;> cases c <;> simp <;> grind
  le_antisymm a b := by cases a <;> cases b <;> simp <;> grind
  le_total a b := by cases a <;> cases b <;> simp <;> grind

instance : LawfulOrderLT ℝ≥0∞ where
  lt_iff a b := ⟨fun h => ⟨(IsLinearPreorder.le_total a b).resolve_right h, h⟩, And.right⟩

@[simp] theorem zero_le (a : ℝ≥0∞) : 0 ≤ a := by cases a <;> simp [zero_def, *]

theorem eq_zero_of_le (h : a ≤ 0) : a = 0 := le_antisymm h (zero_le a)

theorem add_le_add : a ≤ b → c ≤ d → a + c ≤ b + d := by
  cases a <;> cases b <;> cases c <;> cases d <;> simp <;> grind

theorem le_self_add (a b : ℝ≥0∞) : a ≤ a + b := by simpa using add_le_add (le_refl a) (zero_le b)

theorem le_add_self (a b : ℝ≥0∞) : a ≤ b + a := Semiring.add_comm a b ▸ le_self_add a b

theorem exists_add_of_le : ∀ {a b : ℝ≥0∞}, a ≤ b → ∃ c, b = a + c
  | _, top, _ => ⟨top, by simp⟩
  | finite x _, finite y _, (h : x ≤ y) => ⟨finite (y - x) (by grind), by simp; grind⟩

theorem mul_le_mul (hab : a ≤ b) (hcd : c ≤ d) : a * c ≤ b * d := by
  obtain ⟨x, rfl⟩ := exists_add_of_le hab
  obtain ⟨y, rfl⟩ := exists_add_of_le hcd
  rw [show (a + x) * (c + y) = a * c + (a * y + x * (c + y)) by grind]
  exact le_self_add _ _

theorem mul_le_mul_left (c : ℝ≥0∞) (h : a ≤ b) : c * a ≤ c * b := mul_le_mul (le_refl c) h

/-! ## Moving between `ℝ` and `[0, ∞]` -/

theorem ofReal_eq (h : 0 ≤ x) : ofReal x = finite x h := dif_pos h

@[simp] theorem ofReal_zero : ofReal 0 = 0 := by rw [zero_def, ofReal_eq]

@[simp] theorem ofReal_one : ofReal 1 = 1 := by rw [one_def, ofReal_eq]

theorem ofReal_natCast (n : Nat) : ofReal n = n := ofReal_eq _

theorem toReal_ofReal (h : 0 ≤ x) : (ofReal x).toReal = x := by rw [ofReal_eq h, toReal]

theorem ofReal_add (hx : 0 ≤ x) (hy : 0 ≤ y) : ofReal (x + y) = ofReal x + ofReal y := by
  rw [ofReal_eq hx, ofReal_eq hy, ofReal_eq (by grind), finite_add]

theorem ofReal_mul (hx : 0 ≤ x) (hy : 0 ≤ y) : ofReal (x * y) = ofReal x * ofReal y := by
  rw [ofReal_eq hx, ofReal_eq hy, ofReal_eq (Real.mul_nonneg hx hy), finite_mul]

theorem ofReal_pow (h : 0 ≤ x) : ∀ n : Nat, ofReal (x ^ n) = ofReal x ^ n
  | 0 => by simp
  | n + 1 => by simp only [Semiring.pow_succ, ofReal_mul (Real.pow_nonneg h n) h, ofReal_pow h n]

theorem ofReal_inv_mul (h : 0 < x) : ofReal x⁻¹ * ofReal x = 1 := by
  rw [← ofReal_mul (Real.inv_nonneg (le_of_lt h)) (le_of_lt h), Field.inv_mul_cancel (by grind),
    ofReal_one]

theorem ofReal_le_ofReal (h : x ≤ y) : ofReal x ≤ ofReal y := by
  unfold ofReal
  split <;> split <;> simp <;> grind

theorem ofReal_of_nonpos (h : x ≤ 0) : ofReal x = 0 :=
  eq_zero_of_le (ofReal_zero ▸ ofReal_le_ofReal h)

theorem le_of_ofReal_le (hy : 0 ≤ y) (h : ofReal x ≤ ofReal y) : x ≤ y := by
  rw [ofReal_eq hy, ofReal] at h
  split at h <;> simp at h <;> grind

theorem ofReal_inj (hx : 0 ≤ x) (hy : 0 ≤ y) (h : ofReal x = ofReal y) : x = y := by
  simpa [ofReal_eq hx, ofReal_eq hy] using h

theorem exists_eq_ofReal (hy : 0 ≤ y) (h : a ≤ ofReal y) : ∃ x, 0 ≤ x ∧ x ≤ y ∧ a = ofReal x := by
  rw [ofReal_eq hy] at h
  cases a with
  | finite x hx => exact ⟨x, hx, h, (ofReal_eq hx).symm⟩
  | top => simp at h

theorem ofReal_add_one_sub (h0 : 0 ≤ x) (h1 : x ≤ 1) : ofReal x + ofReal (1 - x) = 1 := by
  rw [← ofReal_add h0 (by grind), show x + (1 - x) = 1 by grind, ofReal_one]

theorem eq_ofReal_sub (hx : 0 ≤ x) (hy : 0 ≤ y) (h : ofReal x + b = ofReal y) :
    b = ofReal (y - x) := by
  obtain ⟨z, hz, -, rfl⟩ := exists_eq_ofReal hy (h ▸ le_add_self b _)
  rw [← ofReal_add hx hz] at h
  have := ofReal_inj (by grind) hy h
  exact congrArg ofReal (by grind)

/-- If `a + b = 1` then `b = 1 - a`. -/
theorem eq_one_sub_of_add_eq (h : a + b = 1) : b = ofReal (1 - a.toReal) := by
  rw [← ofReal_one] at h
  obtain ⟨x, hx, -, rfl⟩ := exists_eq_ofReal (by grind) (h ▸ le_self_add a b)
  rw [toReal_ofReal hx]
  exact eq_ofReal_sub hx (by grind) h

theorem le_of_forall_pos_le_add : ∀ {a b : ℝ≥0∞}, (∀ ε, 0 < ε → a ≤ b + ofReal ε) → a ≤ b
  | _, top, _ => le_top _
  | top, finite _ _, h => by simpa [one_def] using h 1 (by grind)
  | finite x _, finite y _, h => Classical.byContradiction fun (hxy : ¬x ≤ y) => by
    have := h ((x - y) / 2) (by grind)
    rw [ofReal_eq (by grind), finite_add, finite_le_finite] at this
    grind

theorem eq_top_of_add_le {ε : ℝ} (hε : 0 < ε) (h : a + ofReal ε ≤ a) : a = top := by
  cases a with
  | top => rfl
  | finite x _ =>
    rw [ofReal_eq (le_of_lt hε), finite_add, finite_le_finite] at h
    grind

theorem exists_add_invSucc_lt (h : a < b) : ∃ n, a + ofReal (Real.invSucc n) < b := by
  refine Classical.byContradiction fun hnone => h (le_of_forall_pos_le_add fun ε hε => ?_)
  obtain ⟨n, hn⟩ := Real.exists_invSucc_lt hε
  exact le_trans (Std.not_lt.1 fun hlt => hnone ⟨n, hlt⟩)
    (add_le_add (le_refl a) (ofReal_le_ofReal (le_of_lt hn)))

/-! ## Indicators -/

open Classical in
/-- `1` if `p` holds, and `0` if not. -/
def indicator (p : Prop) : ℝ≥0∞ := if p then 1 else 0

@[inherit_doc] scoped notation "𝟙[" p "]" => indicator p

variable {p q : Prop}

@[simp] theorem indicator_true : 𝟙[True] = 1 := if_pos trivial

@[simp] theorem indicator_false : 𝟙[False] = 0 := if_neg id

theorem indicator_add_not (p : Prop) : 𝟙[p] + 𝟙[¬p] = 1 := by by_cases h : p <;> simp [h]

theorem indicator_and (p q : Prop) : 𝟙[p ∧ q] = 𝟙[p] * 𝟙[q] := by by_cases h : p <;> simp [h]

theorem indicator_or (h : p → ¬q) : 𝟙[p ∨ q] = 𝟙[p] + 𝟙[q] := by by_cases hp : p <;> simp [hp, h]

theorem indicator_mono (h : p → q) : 𝟙[p] ≤ 𝟙[q] := by by_cases hp : p <;> simp [hp, h]

end ENNReal
end Tiltwise
