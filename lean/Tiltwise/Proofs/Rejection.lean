import Tiltwise.Proofs.Coin
import Tiltwise.Proofs.Thinning

/-!
# Poisson rejection

The Poisson coin is a thinning, so the general theory applies to it.
-/

namespace Tiltwise.Model
open Lean.Grind Std ENNReal Law
open Real (exp)

variable {S X A : Type} [MeasurableSpace S] [MeasurableSpace X] [MeasurableSpace A]

namespace Valid
variable {M : Model X A} (H : M.Valid)
include H

theorem thinning : Thinning M.proposal M.sampler.judge (fun x => M.logWeight x - M.high)
    (fun x => ofReal (M.rate x)) M.acceptance := by
  have hmeas := H.measurable_logWeight.sub (.const M.high)
  have hnonpos (x : X) : M.logWeight x - M.high ≤ 0 := by
    have := H.logWeight_le_high x
    grind
  obtain ⟨p, hp, -, hmass⟩ := H.isProb_proposal.exists_lintegral_exp hmeas hnonpos
  have h : Thinning M.proposal M.sampler.judge _ _ p :=
    ⟨H.isProb_proposal, hmeas, H.measurable_rate.ofReal, hnonpos, hp, hmass, H.lintegral_judge⟩
  rwa [acceptance, once, h.prob_accepted, toReal_ofReal (le_of_lt hp)]

theorem prob_judge (x : X) :
    (M.sampler.judge x).prob (·.accepted) = ofReal (exp (M.logWeight x - M.high)) := by
  refine Eq.trans (lintegral_congr fun v => ?_) ((H.lintegral_judge x 0 0 1 0).trans (by simp))
  cases h : v.accepted <;> simp [h]

theorem exp_neg_le_acceptance {R : ℝ} (hR : ∀ x, M.rate x ≤ R) : exp (-R) ≤ M.acceptance := by
  refine le_of_ofReal_le (le_of_lt H.thinning.pos) ?_
  rw [← H.thinning.mass, ← H.isProb_proposal.lintegral_const (ofReal (exp (-R)))]
  refine H.isProb_proposal.lintegral_mono (.const _) H.thinning.measurable.exp.ofReal fun x => ?_
  refine ofReal_le_ofReal (Real.exp_le_exp.2 ?_)
  have := H.low_le_logWeight x
  have : M.high - M.low x ≤ R := hR x
  grind

theorem neverSucceeds_eq_zero : M.neverSucceeds = 0 :=
  H.thinning.eq_zero_of_le_pow fun n => sInf_le ⟨n, (H.thinning.prob_failure n).symm⟩

theorem output_same_tilted : M.output.Same (M.proposal.tilted M.logWeight) :=
  H.thinning.firstAccepted_same_tilted fun _ => rfl

theorem expectedCharge_le {R : ℝ} (hR : ∀ x, M.rate x ≤ R) :
    M.expectedCharge ≤ ofReal (R * exp R) := by
  have hnonneg : 0 ≤ R := H.isProb_proposal.nonempty.elim fun x => le_trans (H.rate_nonneg x) (hR x)
  have hinv := Real.inv_le_inv (Real.exp_pos _) (H.exp_neg_le_acceptance hR)
  rw [Real.exp_neg, Field.inv_inv] at hinv
  rw [ofReal_mul hnonneg (Real.exp_nonneg R), ← H.isProb_proposal.lintegral_const (ofReal R)]
  refine le_trans (le_of_eq H.thinning.iSup_charge) (mul_le_mul ?_ (ofReal_le_ofReal hinv))
  exact H.isProb_proposal.lintegral_mono H.measurable_rate.ofReal (.const _) fun x =>
    ofReal_le_ofReal (hR x)

end Valid

theorem ValidFamily.isMarkov_output {M : S → Model X A} (H : ValidFamily M) :
    IsMarkov fun s => (M s).output := by
  have hw : Measurable fun p : S × X => (M p.1).logWeight p.2 :=
    (H.isMarkov_noise.comp .fst).measurable_mean H.measurable_estimate
  exact (H.isMarkov_proposal.tilted (w := fun s => (M s).logWeight) hw
    fun s => (H.valid s).logWeight_le_high).of_same fun s => (H.valid s).output_same_tilted

end Tiltwise.Model
