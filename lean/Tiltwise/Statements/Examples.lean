import Tiltwise.Statements.RandomLevels
import Tiltwise.Statements.Symmetric

/-!
# The hypotheses can be met

A theorem with contradictory hypotheses proves nothing. Here each main theorem is applied to a
continuous instance, leaving no hypothesis.
-/

noncomputable section
namespace Tiltwise.Example
open Lean.Grind Std ENNReal Law
open Real (exp invSucc)

/-! ## Poisson rejection -/

/-- A noisy sign. For `x` in `[0, 1]` and uniform `z`, its mean is `2 x - 1`. -/
def sign (x z : ℝ) : ℝ := if z ≤ x then 1 else -1

/-- Uniform proposals and noise, with `B = 1`. -/
def model : Model ℝ ℝ := .symmetric uniform uniform sign 1 true

theorem conclusions :
    Conclusions model uniform (fun x => uniform.mean (sign x)) 1 model.acceptance :=
  (poisson_rejection (S := ℝ) (W := fun _ => sign) isProb_uniform.isMarkov isProb_uniform
    (by grind) (.ite (Measurable.snd.le (Measurable.snd.comp .fst)) (.const 1) (.const (-1)))
    (by grind [sign]) true).2 0

theorem mean_sign {x : ℝ} (h0 : 0 ≤ x) (h1 : x ≤ 1) : uniform.mean (sign x) = 2 * x - 1 := by
  have hite :=
    isProb_uniform.lintegral_ite (Real.measurableSet_le x) h0 (uniform_spec.prob_le h0 h1)
  have hneg (z : ℝ) : -sign x z = if z ≤ x then -1 else 1 := by grind [sign]
  simp only [mean, hneg]
  simp only [sign, apply_ite ofReal, hite,
    ofReal_of_nonpos (x := -1) (by grind), ofReal_one, Semiring.mul_one, Semiring.mul_zero,
    Semiring.add_zero, zero_add, toReal_ofReal h0, toReal_ofReal (x := 1 - x) (by grind)]
  grind

/-- The program accepts `x` with probability `exp (2 x - 2)`. -/
theorem prob_accept {x : ℝ} (h0 : 0 ≤ x) (h1 : x ≤ 1) :
    (model.sampler.judge x).prob (·.accepted) = ofReal (exp (2 * x - 2)) := by
  rw [conclusions.accept_given, mean_sign h0 h1, show 2 * x - 1 - 1 = 2 * x - 2 by grind]

/-! ## Random levels -/

/-- Level `l` is off by `± 1 / (l + 1)`, so no level is exact. -/
def levels : Levels ℝ where
  prior := uniform
  logLik l x := -(x * x) + sign (1 / 2) x * invSucc l
  limit x := -(x * x)
  bound l _ := invSucc l - invSucc (l + 1)
  total _ := invSucc 0
  ceilings := [fun x => 2 - x * x]
  peak := 2

theorem invSucc_le {m n : Nat} (h : m ≤ n) : invSucc n ≤ invSucc m := by
  have := Real.cast_nonneg m
  have : (m : ℝ) ≤ n := OrderedRing.natCast_le_natCast_of_le _ _ h
  exact Real.inv_le_inv (by grind) (by grind)

theorem tendsto_of_within {s : Nat → ℝ} {a : ℝ}
    (h : ∀ n, s n = a + invSucc n ∨ s n = a - invSucc n) : Tendsto s a := by
  refine fun ε hε => (Real.exists_invSucc_lt hε).imp fun N hN n hn => ?_
  have := invSucc_le hn
  have := Real.invSucc_pos n
  have := h n
  grind

theorem cumulative_levels (x : ℝ) (l : Nat) : levels.cumulative x l = invSucc 0 - invSucc l := by
  induction l with
  | zero => grind [Levels.cumulative]
  | succ l ih => grind [Levels.cumulative, levels]

theorem envelope_levels (x : ℝ) : levels.envelope x ≤ 2 - x * x := by
  have := Real.invSucc_le_one 0
  simp only [Levels.envelope, levels, sign]
  split <;> grind

theorem valid_levels : levels.Valid where
  isProb_prior := isProb_uniform
  measurable_logLik _ := Measurable.id.mul_self.neg.radd <|
    (Measurable.ite (Real.measurableSet_le _) (.const 1) (.const (-1))).rmul (.const _)
  measurable_bound _ := .const _
  measurable_total := .const _
  change_le l x := by
    have := invSucc_le (Nat.le_add_right l 1)
    simp only [Levels.change, levels, sign]
    split <;> grind
  tendsto_logLik x := tendsto_of_within fun n => by
    simp only [levels, sign]
    split <;> grind
  tendsto_cumulative x := tendsto_of_within fun n => .inr (cumulative_levels x n)
  le_ceiling _ hc := List.mem_singleton.1 hc ▸ envelope_levels
  le_peak x := le_trans (envelope_levels x) <| by
    have : 0 ≤ x * x := Semiring.pow_two x ▸ OrderedRing.sq_nonneg
    grind [levels]

/-- The draws have density proportional to `exp (-x²)` on `[0, 1]`. -/
theorem output_levels : (levels.model true).output.Same (uniform.tilted fun x => -(x * x)) :=
  Levels.output_same_posterior valid_levels true

end Tiltwise.Example
