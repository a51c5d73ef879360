import Tiltwise.Foundation.Real.Construction

/-!
# The real numbers

`ℝ` is a sealed complete ordered field. Its `Lean.Grind` instances let `grind` do ring algebra and
linear arithmetic; the facts about signs of products that `grind` lacks are here.
-/

noncomputable section
namespace Tiltwise
open Lean.Grind Std

/-- Opaque, so that no proof can depend on the construction. -/
opaque reals : CompleteOrderedField := Cauchy.completeOrderedField

def Real : Type := reals.carrier

scoped notation "ℝ" => Real

namespace Real

instance : Field ℝ := reals.field
instance : LE ℝ := reals.le
instance : LT ℝ := reals.lt
instance : IsLinearOrder ℝ := reals.linearOrder
instance : LawfulOrderLT ℝ := reals.lawfulLT
instance : OrderedRing ℝ := reals.orderedRing
instance : NatCast ℝ := Semiring.natCast
instance : DecidableLE ℝ := fun _ _ => Classical.propDecidable _

theorem exists_isLUB (S : ℝ → Prop) :
    (∃ x, S x) → (∃ b, ∀ x, S x → x ≤ b) → ∃ s : ℝ, ∀ b, s ≤ b ↔ ∀ x, S x → x ≤ b :=
  reals.exists_isLUB S

variable {a b c : ℝ}

@[simp] theorem cast_zero : ((0 : Nat) : ℝ) = 0 := Semiring.natCast_zero

theorem cast_succ (n : Nat) : ((n + 1 : Nat) : ℝ) = n + 1 := Semiring.natCast_succ n

theorem cast_nonneg (n : Nat) : (0 : ℝ) ≤ n := OrderedRing.natCast_nonneg

/-! ## Signs of products -/

theorem mul_nonneg : 0 ≤ a → 0 ≤ b → 0 ≤ a * b := OrderedRing.mul_nonneg

theorem mul_pos : 0 < a → 0 < b → 0 < a * b := OrderedRing.mul_pos

theorem inv_pos : 0 < a → 0 < a⁻¹ := Field.IsOrdered.inv_pos_iff.2

theorem inv_nonneg : 0 ≤ a → 0 ≤ a⁻¹ := Field.IsOrdered.inv_nonneg_iff.2

theorem div_nonneg (ha : 0 ≤ a) (hb : 0 ≤ b) : 0 ≤ a / b :=
  Field.div_eq_mul_inv a b ▸ mul_nonneg ha (inv_nonneg hb)

theorem mul_eq_zero : a * b = 0 ↔ a = 0 ∨ b = 0 := by grind [Field.of_mul_eq_zero]

theorem mul_le_mul_left (hc : 0 ≤ c) (h : a ≤ b) : c * a ≤ c * b :=
  OrderedRing.mul_le_mul_of_nonneg_left h hc

theorem div_le_div_right (hc : 0 ≤ c) (h : a ≤ b) : a / c ≤ b / c := by
  rw [Field.div_eq_mul_inv, Field.div_eq_mul_inv]
  exact OrderedRing.mul_le_mul_of_nonneg_right h (inv_nonneg hc)

theorem div_le_one (hb : 0 ≤ b) (h : a ≤ b) : a / b ≤ 1 := by
  refine le_trans (div_le_div_right hb h) ?_
  by_cases hzero : b = 0
  · rw [hzero, Field.div_zero]
    grind
  · exact le_of_eq (by grind)

theorem mul_le_one (ha : 0 ≤ a) (ha' : a ≤ 1) (hb : b ≤ 1) : a * b ≤ 1 := by
  have := mul_le_mul_left ha hb
  grind

theorem inv_le_inv (ha : 0 < a) (h : a ≤ b) : b⁻¹ ≤ a⁻¹ := by
  have key := mul_le_mul_left (le_of_lt (mul_pos (inv_pos ha) (inv_pos (a := b) (by grind)))) h
  have : a ≠ 0 ∧ b ≠ 0 := by grind
  rwa [show a⁻¹ * b⁻¹ * a = b⁻¹ by grind, show a⁻¹ * b⁻¹ * b = a⁻¹ by grind] at key

theorem pow_nonneg (h : 0 ≤ a) : ∀ n : Nat, 0 ≤ a ^ n
  | 0 => by grind
  | n + 1 => Semiring.pow_succ a n ▸ mul_nonneg (pow_nonneg h n) h

theorem pow_pos (h : 0 < a) : ∀ n : Nat, 0 < a ^ n
  | 0 => by grind
  | n + 1 => Semiring.pow_succ a n ▸ mul_pos (pow_pos h n) h

/-! ## The Archimedean property -/

theorem exists_lt_nat_mul {ε : ℝ} (hε : 0 < ε) (x : ℝ) : ∃ n : Nat, x < n * ε := by
  refine Classical.byContradiction fun h => ?_
  obtain ⟨s, hs⟩ := exists_isLUB (fun y => ∃ n : Nat, y = n * ε) ⟨_, 0, rfl⟩
    ⟨x, fun _ ⟨n, hn⟩ => by have := not_exists.1 h n; grind⟩
  have : s ≤ s - ε := (hs _).2 fun _ ⟨n, hn⟩ => by
    have := (hs s).1 (le_refl s) _ ⟨n + 1, rfl⟩
    rw [cast_succ] at this
    grind
  grind

theorem exists_lt_nat (x : ℝ) : ∃ n : Nat, x < n := by
  simpa only [Semiring.mul_one] using exists_lt_nat_mul (ε := 1) (by grind) x

/-- `1 / (n + 1)`. -/
def invSucc (n : Nat) : ℝ := ((n : ℝ) + 1)⁻¹

theorem invSucc_pos (n : Nat) : 0 < invSucc n := inv_pos (by have := cast_nonneg n; grind)

theorem invSucc_nonneg (n : Nat) : 0 ≤ invSucc n := le_of_lt (invSucc_pos n)

theorem invSucc_mul (n : Nat) : invSucc n * (n + 1) = 1 := by
  have := cast_nonneg n
  grind [invSucc]

theorem invSucc_le_one (n : Nat) : invSucc n ≤ 1 := by
  have := invSucc_mul n
  have := mul_nonneg (invSucc_nonneg n) (cast_nonneg n)
  grind

theorem exists_invSucc_lt {ε : ℝ} (hε : 0 < ε) : ∃ n, invSucc n < ε := by
  obtain ⟨n, hn⟩ := exists_lt_nat_mul hε 1
  have hpos := mul_pos (invSucc_pos n) (b := (n + 1) * ε - 1) (by grind)
  rw [show invSucc n * ((n + 1) * ε - 1) = ε - invSucc n by have := invSucc_mul n; grind] at hpos
  exact ⟨n, by grind⟩

/-! ## The rationals inside the reals -/

/-- A rational as a real: its numerator divided by its denominator. -/
def ofRat (q : Rat) : ℝ := Field.NormNum.ofRat q

theorem ofRat_one : ofRat 1 = 1 := (Field.NormNum.ofNat_eq 1).symm

theorem ofRat_sub (p q : Rat) : ofRat (p - q) = ofRat p - ofRat q := Field.NormNum.ofRat_sub p q

theorem ofRat_mul (p q : Rat) : ofRat (p * q) = ofRat p * ofRat q := Field.NormNum.ofRat_mul p q

theorem ofRat_div (p q : Rat) : ofRat (p / q) = ofRat p / ofRat q := Field.NormNum.ofRat_div p q

attribute [local instance] Ring.intCast in
theorem ofRat_nonneg {q : Rat} : 0 ≤ ofRat q ↔ 0 ≤ q := by
  have hden : (0 : ℝ) < (q.den : ℝ)⁻¹ := inv_pos (OrderedRing.pos_natCast_of_pos _ q.den_pos)
  rw [ofRat, Field.NormNum.ofRat, Field.div_eq_mul_inv, ← Rat.num_nonneg]
  refine ⟨fun h => Int.not_lt.1 fun hneg => Std.not_le.2 ?_ h, fun h => ?_⟩
  · exact OrderedRing.mul_neg_of_neg_of_pos (OrderedRing.neg_intCast_of_neg _ hneg) hden
  · exact mul_nonneg (OrderedRing.nonneg_intCast_of_nonneg _ h) (le_of_lt hden)

theorem ofRat_le_ofRat {p q : Rat} : ofRat p ≤ ofRat q ↔ p ≤ q := by
  have := @ofRat_nonneg (q - p)
  rw [ofRat_sub] at this
  grind

end Real
end Tiltwise
