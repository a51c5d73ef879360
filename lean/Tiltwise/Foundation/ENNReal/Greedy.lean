import Tiltwise.Foundation.ENNReal.Sup

/-!
# Greedy approximation from below

Offer a fixed sequence of steps, and take each one that keeps the total below `y`. The totals rise
to `y`. Applied to the values of a function, this gives the simple functions that define integrals.
-/

noncomputable section
namespace Tiltwise.ENNReal
open Lean.Grind Std

/-- The steps on offer. Each of `1, 1/2, 1/3, …` comes up infinitely often. -/
def greedyStep (n : Nat) : ℝ≥0∞ := ofReal (Real.invSucc (n - 2 ^ n.log2))

theorem exists_greedyStep_eq (k n : Nat) : ∃ m, n ≤ m ∧ greedyStep m = ofReal (Real.invSucc k) := by
  have hpow : n + k < 2 ^ (n + k) := Nat.lt_two_pow_self
  have hlog : (2 ^ (n + k) + k).log2 = n + k := (Nat.log2_eq_iff (by omega)).2 (by omega)
  exact ⟨2 ^ (n + k) + k, by omega, by rw [greedyStep, hlog, Nat.add_sub_cancel_left]⟩

/-- The total after `n` offers. -/
def greedy (y : ℝ≥0∞) : Nat → ℝ≥0∞
  | 0 => 0
  | n + 1 => greedy y n + greedyStep n * 𝟙[greedy y n + greedyStep n < y]

theorem increasing_greedy (y : ℝ≥0∞) : Increasing (greedy y) := fun _ => le_self_add _ _

theorem greedy_eq_zero_or_lt (y : ℝ≥0∞) (n : Nat) : greedy y n = 0 ∨ greedy y n < y := by
  induction n with
  | zero => exact .inl rfl
  | succ n ih => by_cases h : greedy y n + greedyStep n < y <;> simp [greedy, h, ih]

theorem greedy_le (y : ℝ≥0∞) (n : Nat) : greedy y n ≤ y :=
  (greedy_eq_zero_or_lt y n).elim (· ▸ zero_le y) le_of_lt

@[simp] theorem iSup_greedy (y : ℝ≥0∞) : iSup (greedy y) = y := by
  refine le_antisymm (iSup_le (greedy_le y)) (Classical.byContradiction fun hlt => ?_)
  -- Otherwise some step always fits, is taken again and again, and makes the total infinite.
  obtain ⟨k, hk⟩ := exists_add_invSucc_lt (lt_def.2 hlt)
  have hstep (n : Nat) : greedy y n + ofReal (Real.invSucc k) ≤ iSup (greedy y) := by
    obtain ⟨m, hnm, hm⟩ := exists_greedyStep_eq k n
    have hfits := lt_of_le_of_lt (add_le_add (le_iSup (greedy y) m) (le_refl _)) hk
    refine le_iSup_of_le (m + 1) ?_
    simpa [greedy, hm, hfits] using add_le_add ((increasing_greedy y).le hnm) (le_refl _)
  have := eq_top_of_add_le (Real.invSucc_pos k) (iSup_add _ _ ▸ iSup_le hstep)
  exact hlt (this ▸ le_top y)

/-- To bound `y * c`, it is enough to bound `b * c` for every `b < y`. -/
theorem mul_le_of_forall_lt {y c d : ℝ≥0∞} (h : ∀ b, b < y → b * c ≤ d) : y * c ≤ d := by
  rw [← iSup_greedy y, CommSemiring.mul_comm]
  refine mul_iSup_le fun n => ?_
  rcases greedy_eq_zero_or_lt y n with hzero | hlt
  · simp [hzero]
  · exact CommSemiring.mul_comm _ c ▸ h _ hlt

theorem le_of_forall_lt_le {y d : ℝ≥0∞} (h : ∀ b, b < y → b ≤ d) : y ≤ d := by
  simpa using mul_le_of_forall_lt (c := 1) (y := y) (d := d) (by simpa using h)

end Tiltwise.ENNReal
