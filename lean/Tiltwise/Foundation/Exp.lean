import Tiltwise.Foundation.ENNReal.Series

/-!
# The exponential function

`exp x` is its power series for `x ≥ 0`, and `1 / exp (-x)` otherwise. The two facts `exp_add` and
`add_one_le_exp` hold of no other function, so they vouch for the definition.
-/

noncomputable section
namespace Tiltwise
open Lean.Grind Std ENNReal

/-- `n!`. -/
def factorial : Nat → Nat
  | 0 => 1
  | n + 1 => (n + 1) * factorial n

namespace Real

/-- `xⁿ / n!`. -/
def expTerm (x : ℝ) (n : Nat) : ℝ≥0∞ := ofReal (x ^ n / factorial n)

/-- The exponential function. -/
def exp (x : ℝ) : ℝ :=
  if 0 ≤ x then (tsum (expTerm x)).toReal else (tsum (expTerm (-x))).toReal⁻¹

variable {a b x : ℝ}

/-! ## The terms -/

@[simp] theorem expTerm_zero (x : ℝ) : expTerm x 0 = 1 := by
  rw [expTerm, factorial, Semiring.natCast_one, ← ofReal_one]
  exact congrArg ofReal (by grind)

theorem expTerm_succ (hx : 0 ≤ x) (n : Nat) :
    expTerm x (n + 1) = ofReal (invSucc n) * (ofReal x * expTerm x n) := by
  have hterm := div_nonneg (pow_nonneg hx n) (cast_nonneg (factorial n))
  rw [expTerm, expTerm, ← ofReal_mul hx hterm,
    ← ofReal_mul (invSucc_nonneg n) (mul_nonneg hx hterm)]
  simp only [factorial, invSucc, Semiring.natCast_mul, cast_succ, Field.div_eq_mul_inv,
    Field.inv_mul, Semiring.pow_succ]
  generalize ((n : ℝ) + 1)⁻¹ = u, (factorial n : ℝ)⁻¹ = v, x ^ n = w
  exact congrArg ofReal (by grind)

theorem expTerm_mul_pow (ha : 0 ≤ a) (hb : 0 ≤ b) (n : Nat) :
    expTerm a n * ofReal b ^ n = expTerm (a * b) n := by
  rw [expTerm, expTerm, ← ofReal_pow hb,
    ← ofReal_mul (div_nonneg (pow_nonneg ha n) (cast_nonneg _)) (pow_nonneg hb n),
    Field.div_mul, CommSemiring.mul_pow]

theorem succ_mul_invSucc_mul (n : Nat) (c : ℝ≥0∞) :
    ((n + 1 : Nat) : ℝ≥0∞) * (ofReal (invSucc n) * c) = c := by
  rw [← Semiring.mul_assoc, ← ofReal_natCast, ← ofReal_mul (cast_nonneg _) (invSucc_nonneg n),
    cast_succ, CommSemiring.mul_comm _ (invSucc n), invSucc_mul, ofReal_one, Semiring.one_mul]

theorem succ_mul_expTerm (hx : 0 ≤ x) (n : Nat) :
    ((n + 1 : Nat) : ℝ≥0∞) * expTerm x (n + 1) = ofReal x * expTerm x n := by
  rw [expTerm_succ hx, succ_mul_invSucc_mul]

theorem expTerm_le_pow (hx : 0 ≤ x) : ∀ n, expTerm x n ≤ ofReal x ^ n
  | 0 => by simp
  | n + 1 => by
    simpa [expTerm_succ hx, pow_succ'] using mul_le_mul (ofReal_le_ofReal (invSucc_le_one n))
      (ENNReal.mul_le_mul_left (ofReal x) (expTerm_le_pow hx n))

/-- The product rule, for the coefficients of power series with `F' = c F` and `G' = d G`. -/
theorem succ_mul_convolve {f g : Nat → ℝ≥0∞} {c d : ℝ≥0∞}
    (hf : ∀ n, ((n + 1 : Nat) : ℝ≥0∞) * f (n + 1) = c * f n)
    (hg : ∀ n, ((n + 1 : Nat) : ℝ≥0∞) * g (n + 1) = d * g n) (n : Nat) :
    ((n + 1 : Nat) : ℝ≥0∞) * convolve f g (n + 1) = (c + d) * convolve f g n := by
  have hleft : c * convolve f g n = convolve (fun k => k * f k) g (n + 1) := by
    rw [convolve, convolve, tsum_eq_zero_add fun k => if k ≤ n + 1 then _ else _, ← tsum_mul_left]
    simp only [ENNReal.cast_zero, Semiring.zero_mul, ite_self, zero_add, hf]
    refine tsum_congr fun k => ?_
    by_cases h : k ≤ n <;> simp [h, Semiring.mul_assoc]
  rw [Semiring.right_distrib, hleft]
  simp only [convolve, ← tsum_mul_left, ← tsum_add]
  refine tsum_congr fun k => ?_
  by_cases h : k ≤ n
  · obtain ⟨j, rfl⟩ := Nat.exists_eq_add_of_le h
    rw [if_pos (by omega), if_pos h, if_pos (by omega), show k + j + 1 - k = j + 1 by omega,
      Nat.add_sub_cancel_left, CommSemiring.mul_left_comm d, ← hg, Nat.add_assoc,
      Semiring.natCast_add k]
    generalize ((j + 1 : Nat) : ℝ≥0∞) = u, (k : ℝ≥0∞) = v
    grind
  · by_cases hk : k = n + 1
    · simp [hk, Semiring.mul_assoc, Nat.not_succ_le_self]
    · simp [h, show ¬k ≤ n + 1 by omega]

/-- The binomial theorem. -/
theorem expTerm_add (ha : 0 ≤ a) (hb : 0 ≤ b) (n : Nat) :
    expTerm (a + b) n = convolve (expTerm a) (expTerm b) n := by
  induction n with
  | zero =>
    rw [convolve, tsum_eq_zero_add]
    simp
  | succ n ih =>
    rw [expTerm_succ (by grind), ih, ofReal_add ha hb,
      ← succ_mul_convolve (succ_mul_expTerm ha) (succ_mul_expTerm hb),
      CommSemiring.mul_left_comm, succ_mul_invSucc_mul]

/-! ## The series -/

theorem tsum_expTerm_add (ha : 0 ≤ a) (hb : 0 ≤ b) :
    tsum (expTerm (a + b)) = tsum (expTerm a) * tsum (expTerm b) :=
  (tsum_congr (expTerm_add ha hb)).trans (tsum_convolve _ _)

theorem tsum_expTerm_le (h0 : 0 ≤ x) (h1 : x < 1) : tsum (expTerm x) ≤ ofReal (1 - x)⁻¹ :=
  tsum_geometric h0 h1 ▸ tsum_le_tsum (expTerm_le_pow h0)

/-- The series converges: below 1 by comparison, and then half a unit at a time. -/
theorem exists_tsum_expTerm_eq (hx : 0 ≤ x) : ∃ y, 0 ≤ y ∧ tsum (expTerm x) = ofReal y := by
  have small {x : ℝ} (h0 : 0 ≤ x) (h1 : x < 1) : ∃ y, 0 ≤ y ∧ tsum (expTerm x) = ofReal y :=
    (exists_eq_ofReal (inv_nonneg (by grind)) (tsum_expTerm_le h0 h1)).imp fun _ h => ⟨h.1, h.2.2⟩
  obtain ⟨n, hn⟩ := exists_lt_nat_mul (ε := 1 / 2) (by grind) x
  induction n generalizing x with
  | zero => exact small hx (by rw [cast_zero] at hn; grind)
  | succ n ih =>
    by_cases h1 : x < 1
    · exact small hx h1
    obtain ⟨y, hy, hrest⟩ := @ih (x - 1 / 2) (by grind) (by rw [cast_succ] at hn; grind)
    obtain ⟨z, hz, hhalf⟩ := @small (1 / 2) (by grind) (by grind)
    refine ⟨y * z, mul_nonneg hy hz, ?_⟩
    rw [ofReal_mul hy hz, ← hrest, ← hhalf, ← tsum_expTerm_add (by grind) (by grind),
      show x - 1 / 2 + 1 / 2 = x by grind]

theorem tsum_expTerm (hx : 0 ≤ x) : tsum (expTerm x) = ofReal (exp x) := by
  obtain ⟨y, hy, h⟩ := exists_tsum_expTerm_eq hx
  rw [exp, if_pos hx, h, toReal_ofReal hy]

theorem add_one_le_exp_of_nonneg (hx : 0 ≤ x) : 1 + x ≤ exp x := by
  obtain ⟨y, hy, h⟩ := exists_tsum_expTerm_eq hx
  rw [exp, if_pos hx, h, toReal_ofReal hy]
  refine le_of_ofReal_le hy (h ▸ le_iSup_of_le 2 ?_)
  have : invSucc 0 = 1 := by simpa [show (0 : ℝ) + 1 = 1 by grind] using invSucc_mul 0
  simp [sum, expTerm_succ hx, this, ofReal_add (x := 1) (by grind) hx]

/-! ## The function -/

theorem exp_add_of_nonneg (ha : 0 ≤ a) (hb : 0 ≤ b) : exp (a + b) = exp a * exp b := by
  have hnonneg {x : ℝ} (hx : 0 ≤ x) : 0 ≤ exp x := by
    have := add_one_le_exp_of_nonneg hx
    grind
  have hab : 0 ≤ a + b := by grind
  refine ofReal_inj (hnonneg hab) (mul_nonneg (hnonneg ha) (hnonneg hb)) ?_
  rw [ofReal_mul (hnonneg ha) (hnonneg hb), ← tsum_expTerm ha, ← tsum_expTerm hb,
    ← tsum_expTerm hab, tsum_expTerm_add ha hb]

@[simp] theorem exp_zero : exp 0 = 1 := by
  have hsq := exp_add_of_nonneg (le_refl 0) (le_refl 0)
  rw [Semiring.add_zero] at hsq
  have := add_one_le_exp_of_nonneg (le_refl 0)
  have := (@mul_eq_zero (exp 0) (exp 0 - 1)).1 (by grind)
  grind

theorem exp_neg_mul_of_nonneg (hx : 0 ≤ x) : exp (-x) * exp x = 1 := by
  by_cases hzero : x = 0
  · rw [show -x = 0 by grind, hzero, exp_zero, Semiring.mul_one]
  have := add_one_le_exp_of_nonneg hx
  have : exp (-x) = (exp x)⁻¹ := by
    rw [exp, exp, if_neg (by grind), if_pos hx, show - -x = x by grind]
  grind

theorem exp_add_of_add_nonneg (hb : 0 ≤ b) (hab : 0 ≤ a + b) : exp (a + b) = exp a * exp b := by
  by_cases ha : 0 ≤ a
  · exact exp_add_of_nonneg ha hb
  have hadd := exp_add_of_nonneg hab (b := -a) (by grind)
  have hinv := @exp_neg_mul_of_nonneg (-a) (by grind)
  rw [show a + b + -a = b by grind] at hadd
  rw [show - -a = a by grind] at hinv
  grind

theorem exp_add (a b : ℝ) : exp (a + b) = exp a * exp b := by
  obtain ⟨c, hc, ha, hb⟩ : ∃ c, 0 ≤ c ∧ 0 ≤ a + c ∧ 0 ≤ b + c :=
    ⟨(if 0 ≤ a then 0 else -a) + (if 0 ≤ b then 0 else -b), by grind⟩
  have hshifted := exp_add_of_nonneg ha hb
  rw [show a + c + (b + c) = a + b + (c + c) by grind, exp_add_of_add_nonneg (by grind) (by grind),
    exp_add_of_add_nonneg hc ha, exp_add_of_add_nonneg hc hb, exp_add_of_nonneg hc hc] at hshifted
  have := exp_neg_mul_of_nonneg hc
  grind

theorem exp_neg (x : ℝ) : exp (-x) = (exp x)⁻¹ :=
  Field.eq_inv_of_mul_eq_one (by rw [← exp_add, show -x + x = 0 by grind, exp_zero])

theorem exp_pos (x : ℝ) : 0 < exp x := by
  by_cases hx : 0 ≤ x
  · have := add_one_le_exp_of_nonneg hx
    grind
  · have := @add_one_le_exp_of_nonneg (-x) (by grind)
    exact Field.IsOrdered.inv_pos_iff.1 (exp_neg x ▸ by grind)

theorem exp_nonneg (x : ℝ) : 0 ≤ exp x := le_of_lt (exp_pos x)

theorem ofReal_exp_add (a b : ℝ) : ofReal (exp (a + b)) = ofReal (exp a) * ofReal (exp b) := by
  rw [exp_add, ofReal_mul (exp_nonneg a) (exp_nonneg b)]

theorem add_one_le_exp (x : ℝ) : 1 + x ≤ exp x := by
  by_cases hx : 0 ≤ x
  · exact add_one_le_exp_of_nonneg hx
  by_cases hlow : x ≤ -1
  · have := exp_pos x
    grind
  have hle := @tsum_expTerm_le (-x) (by grind) (by grind)
  rw [tsum_expTerm (by grind)] at hle
  have := inv_le_inv (exp_pos _) (le_of_ofReal_le (inv_nonneg (by grind)) hle)
  rwa [exp_neg, Field.inv_inv, Field.inv_inv, show 1 - -x = 1 + x by grind] at this

theorem exp_lt_exp (h : a < b) : exp a < exp b := by
  have hgap := mul_pos (exp_pos a) (b := exp (b - a) - 1) (by have := add_one_le_exp (b - a); grind)
  have hadd := exp_add a (b - a)
  rw [show a + (b - a) = b by grind] at hadd
  grind

theorem exp_le_exp : exp a ≤ exp b ↔ a ≤ b := by
  have := @exp_lt_exp a b
  have := @exp_lt_exp b a
  grind

theorem exp_le_one (h : x ≤ 0) : exp x ≤ 1 := exp_zero ▸ exp_le_exp.2 h

end Real
end Tiltwise
