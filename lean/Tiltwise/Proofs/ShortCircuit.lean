import Tiltwise.Proofs.Rejection

/-!
# The short circuit

It changes the number of calls and nothing else.
-/

namespace Tiltwise.Model.Valid
open Lean.Grind Std ENNReal Law

variable {X A : Type} [MeasurableSpace X] [MeasurableSpace A] {M : Model X A} (H : M.Valid)
include H

theorem withShortCircuit (b : Bool) : Valid { M with shortCircuit := b } := { H with }

theorem lintegral_once_shortCircuit (b : Bool) (g : X → Bool → Nat → ℝ≥0∞) :
    ∫⁻ a, g a.proposal a.accepted a.charge ∂once { M with shortCircuit := b } =
      ∫⁻ a, g a.proposal a.accepted a.charge ∂M.once :=
  ((H.withShortCircuit b).lintegral_once_eq_draw g).trans (H.lintegral_once_eq_draw g).symm

omit H [MeasurableSpace X] in
/-- Nothing else in a run depends on the calls that it starts with. -/
theorem lintegral_retry_calls (once : Law (Attempt X)) (g : Option X → Nat → Nat → ℝ≥0∞) (n : Nat)
    (run : Run X) (calls : Nat) :
    ∫⁻ r, g r.output r.attempts r.charge ∂retry once n run =
      ∫⁻ r, g r.output r.attempts r.charge ∂retry once n { run with calls } := by
  induction n generalizing run calls with
  | zero => rfl
  | succ n ih =>
    simp only [lintegral_retry_succ]
    exact lintegral_congr fun a => congrArg (ite _ _) (ih (run.add a) (calls + a.calls))

theorem lintegral_retry_shortCircuit (b : Bool) (g : Option X → Nat → Nat → ℝ≥0∞) (n : Nat)
    (run : Run X) :
    ∫⁻ r, g r.output r.attempts r.charge ∂retry (once { M with shortCircuit := b }) n run =
      ∫⁻ r, g r.output r.attempts r.charge ∂retry M.once n run := by
  induction n generalizing run with
  | zero => rfl
  | succ n ih =>
    simp only [lintegral_retry_succ, ih]
    simp only [fun a => lintegral_retry_calls M.once g n (run.add a) 0]
    exact H.lintegral_once_shortCircuit b fun x accepted charge =>
      let next := run.add ⟨⟨accepted, charge, 0⟩, x⟩
      if accepted then g next.output next.attempts next.charge
      else ∫⁻ r, g r.output r.attempts r.charge ∂retry M.once n { next with calls := 0 }

/-! ## Never more calls than the charge -/

theorem lintegral_coin_eq_zero {g : Verdict → ℝ≥0∞} (hg : ∀ v, v.calls ≤ v.charge → g v = 0)
    (x : X) (u : ℝ) (n left : Nat) (t : ℝ) : (M.sampler.coin x u n left t).lintegral g = 0 := by
  induction left generalizing t with
  | zero => exact hg _ (Nat.le_refl n)
  | succ left ih =>
    rw [Sampler.coin]
    split
    · exact hg _ (Nat.sub_le _ _)
    · exact (lintegral_congr (μ := M.noise) fun _ => ih _).trans (H.isProb_noise.lintegral_const 0)

theorem lintegral_once_eq_zero {g : Attempt X → ℝ≥0∞} (hg : ∀ a, a.calls ≤ a.charge → g a = 0) :
    M.once.lintegral g = 0 := by
  refine (lintegral_congr (μ := M.proposal) fun x => ?_).trans (H.isProb_proposal.lintegral_const 0)
  refine (lintegral_congr (μ := poisson (M.rate x)) fun n => ?_).trans
    ((isProb_poisson (H.rate_nonneg x)).lintegral_const 0)
  refine (lintegral_congr (μ := uniform) fun u => ?_).trans (isProb_uniform.lintegral_const 0)
  exact H.lintegral_coin_eq_zero (fun v => hg ⟨v, x⟩) x u n n 1

theorem prob_charge_lt_calls (n : Nat) (run : Run X) (hrun : run.calls ≤ run.charge) :
    (retry M.once n run).prob (fun r => r.charge < r.calls) = 0 := by
  induction n generalizing run with
  | zero => simp [retry, prob, Nat.not_lt.2 hrun]
  | succ n ih =>
    rw [prob, lintegral_retry_succ]
    refine H.lintegral_once_eq_zero fun a ha => ?_
    have hnext : (run.add a).calls ≤ (run.add a).charge := Nat.add_le_add hrun ha
    split
    · simp [Nat.not_lt.2 hnext]
    · exact ih _ hnext

end Tiltwise.Model.Valid
