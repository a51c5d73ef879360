import Tiltwise.Foundation.ENNReal.Sup

/-!
# Series in `[0, ∞]`

Every series of nonnegative terms has a sum, and may be rearranged freely.
-/

noncomputable section
namespace Tiltwise.ENNReal
open Lean.Grind Std

/-- `f 0 + … + f (n - 1)`. -/
def sum (f : Nat → ℝ≥0∞) : Nat → ℝ≥0∞
  | 0 => 0
  | n + 1 => sum f n + f n

/-- `f 0 + f 1 + …`. -/
def tsum (f : Nat → ℝ≥0∞) : ℝ≥0∞ := iSup (sum f)

@[inherit_doc] scoped notation "∑' " i ", " f:67 => tsum fun i => f

variable {f g : Nat → ℝ≥0∞}

theorem increasing_sum (f : Nat → ℝ≥0∞) : Increasing (sum f) := fun _ => le_self_add _ _

theorem sum_add (f g : Nat → ℝ≥0∞) (n : Nat) : sum (fun i => f i + g i) n = sum f n + sum g n := by
  induction n <;> simp only [sum, *] <;> grind

theorem sum_mul_left (a : ℝ≥0∞) (f : Nat → ℝ≥0∞) (n : Nat) :
    sum (fun i => a * f i) n = a * sum f n := by
  induction n <;> simp only [sum, *] <;> grind

theorem sum_le_sum (h : ∀ i, f i ≤ g i) : ∀ n, sum f n ≤ sum g n
  | 0 => le_refl _
  | n + 1 => add_le_add (sum_le_sum h n) (h n)

theorem sum_succ' (f : Nat → ℝ≥0∞) (n : Nat) :
    sum f (n + 1) = f 0 + sum (fun i => f (i + 1)) n := by
  induction n with
  | zero => simp [sum]
  | succ n ih => rw [sum, ih, sum, Semiring.add_assoc]

theorem tsum_congr (h : ∀ i, f i = g i) : tsum f = tsum g := congrArg tsum (funext h)

theorem tsum_add (f g : Nat → ℝ≥0∞) : ∑' i, (f i + g i) = tsum f + tsum g := by
  simp only [tsum, iSup_add_iSup (increasing_sum f) (increasing_sum g)]
  exact iSup_congr (sum_add f g)

theorem tsum_mul_left (a : ℝ≥0∞) (f : Nat → ℝ≥0∞) : ∑' i, a * f i = a * tsum f := by
  simp only [tsum, mul_iSup]
  exact iSup_congr (sum_mul_left a f)

theorem tsum_mul_right (f : Nat → ℝ≥0∞) (a : ℝ≥0∞) : ∑' i, f i * a = tsum f * a := by
  simp only [CommSemiring.mul_comm _ a, tsum_mul_left]

@[simp] theorem tsum_zero : tsum (fun _ => 0) = 0 := by simpa using tsum_mul_left 0 fun _ => 0

theorem tsum_le_tsum (h : ∀ i, f i ≤ g i) : tsum f ≤ tsum g :=
  iSup_le fun n => le_iSup_of_le n (sum_le_sum h n)

theorem le_tsum (f : Nat → ℝ≥0∞) (n : Nat) : f n ≤ tsum f := le_iSup_of_le (n + 1) (le_add_self _ _)

theorem tsum_eq_zero_add (f : Nat → ℝ≥0∞) : tsum f = f 0 + ∑' i, f (i + 1) := by
  rw [tsum, tsum, add_iSup, ← iSup_succ (increasing_sum f)]
  exact iSup_congr (sum_succ' f)

theorem tsum_eq_single (n : Nat) (h : ∀ i, i ≠ n → f i = 0) : tsum f = f n := by
  induction n generalizing f with
  | zero => simp [tsum_eq_zero_add f, h]
  | succ n ih => rw [tsum_eq_zero_add, h 0 (by omega), ih fun i _ => h _ (by omega), zero_add]

/-- Monotone convergence for series. -/
theorem tsum_iSup {f : Nat → Nat → ℝ≥0∞} (h : ∀ i, Increasing (f · i)) :
    ∑' i, (⨆ k, f k i) = ⨆ k, tsum (f k) := by
  refine Eq.trans (iSup_congr fun n => ?_) (iSup_comm fun n k => sum (f k) n)
  induction n with
  | zero => simp [sum]
  | succ n ih =>
    rw [sum, ih]
    exact iSup_add_iSup (fun k => sum_le_sum (h · k) n) (h n)

theorem tsum_comm (f : Nat → Nat → ℝ≥0∞) : ∑' i, ∑' j, f i j = ∑' j, ∑' i, f i j := by
  refine (tsum_iSup (f := fun k i => sum (f i) k) fun _ => increasing_sum _).trans ?_
  refine iSup_congr fun n => ?_
  induction n <;> simp [sum, tsum_add, *]

/-! ## The Cauchy product -/

/-- `f 0 * g n + … + f n * g 0`. -/
def convolve (f g : Nat → ℝ≥0∞) (n : Nat) : ℝ≥0∞ := ∑' k, if k ≤ n then f k * g (n - k) else 0

theorem tsum_delay (f : Nat → ℝ≥0∞) (k : Nat) :
    (∑' n, if k ≤ n then f (n - k) else 0) = tsum f := by
  induction k with
  | zero => simp
  | succ k ih =>
    rw [tsum_eq_zero_add]
    simpa using ih

theorem tsum_convolve (f g : Nat → ℝ≥0∞) : tsum (convolve f g) = tsum f * tsum g := by
  unfold convolve
  rw [tsum_comm, ← tsum_mul_right]
  exact tsum_congr fun k => by rw [tsum_delay (f k * g ·), tsum_mul_left]

/-! ## The geometric series -/

variable {q : ℝ}

theorem one_add_ofReal_mul {x : ℝ} (hq : 0 ≤ q) (hx : 0 ≤ x) :
    1 + ofReal q * ofReal x = ofReal (1 + q * x) := by
  rw [ofReal_add (by grind) (Real.mul_nonneg hq hx), ofReal_mul hq hx, ofReal_one]

theorem sum_geometric_le (h0 : 0 ≤ q) (h1 : q < 1) (n : Nat) :
    sum (ofReal q ^ ·) n ≤ ofReal (1 - q)⁻¹ := by
  induction n with
  | zero => exact zero_le _
  | succ n ih =>
    simp only [sum_succ', pow_succ', sum_mul_left, Semiring.pow_zero]
    rw [show (1 - q)⁻¹ = 1 + q * (1 - q)⁻¹ by grind,
      ← one_add_ofReal_mul h0 (Real.inv_nonneg (by grind))]
    exact add_le_add (le_refl _) (mul_le_mul_left _ ih)

theorem tsum_geometric (h0 : 0 ≤ q) (h1 : q < 1) : ∑' n, ofReal q ^ n = ofReal (1 - q)⁻¹ := by
  obtain ⟨x, hx, -, hsum⟩ := exists_eq_ofReal (a := ∑' n, ofReal q ^ n)
    (Real.inv_nonneg (by grind)) (iSup_le (sum_geometric_le h0 h1))
  have hrec := tsum_eq_zero_add (ofReal q ^ ·)
  simp only [pow_succ', tsum_mul_left, Semiring.pow_zero, hsum, one_add_ofReal_mul h0 hx] at hrec
  have : x = 1 + q * x := ofReal_inj hx (by have := Real.mul_nonneg h0 hx; grind) hrec
  rw [hsum]
  exact congrArg ofReal (by grind)

theorem tsum_geometric_one_sub {p : ℝ} (h0 : 0 < p) (h1 : p ≤ 1) :
    ∑' n, ofReal (1 - p) ^ n = ofReal p⁻¹ := by
  rw [tsum_geometric (by grind) (by grind), show 1 - (1 - p) = p by grind]

/-- Only zero lies below every term of a convergent series. -/
theorem eq_zero_of_le_terms {a : ℝ≥0∞} {s : ℝ} (hs : 0 ≤ s) (hf : tsum f = ofReal s)
    (h : ∀ n, a ≤ f n) : a = 0 := by
  obtain ⟨t, ht, -, hsum⟩ := exists_eq_ofReal hs (hf ▸ tsum_le_tsum h)
  have hrec := tsum_eq_zero_add fun _ => a
  rw [hsum, Semiring.add_comm] at hrec
  rw [eq_ofReal_sub ht ht hrec.symm, ofReal_of_nonpos (by grind)]

/-- Any `ε > 0` is the sum of a series of positive terms. -/
theorem exists_pos_tsum_eq {ε : ℝ} (hε : 0 < ε) :
    ∃ δ : Nat → ℝ, (∀ n, 0 < δ n) ∧ ∑' n, ofReal (δ n) = ofReal ε := by
  have hhalf : (0 : ℝ) ≤ 1 / 2 := by grind
  have hε2 : 0 ≤ ε / 2 := by grind
  refine ⟨fun n => ε / 2 * (1 / 2) ^ n,
    fun n => Real.mul_pos (by grind) (Real.pow_pos (by grind) n), ?_⟩
  simp only [ofReal_mul hε2 (Real.pow_nonneg hhalf _), ofReal_pow hhalf, tsum_mul_left]
  rw [tsum_geometric hhalf (by grind), show (1 - 1 / 2 : ℝ)⁻¹ = 2 by grind,
    ← ofReal_mul hε2 (by grind)]
  exact congrArg ofReal (by grind)

end Tiltwise.ENNReal
