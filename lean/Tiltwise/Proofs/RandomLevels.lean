import Tiltwise.Foundation.Measurable.First
import Tiltwise.Proofs.Rejection
import Tiltwise.RandomLevels

/-!
# Random levels

Weighting each change by the inverse of its chance makes the mean a telescoping sum. Screening is a
thinning, so it tilts the prior by the envelope, and the coin then tilts by what is left.
-/

namespace Tiltwise
open Lean.Grind Std ENNReal Law
open Real (exp)

/-! ## Increasing sequences of reals -/

namespace Tendsto
variable {s t : Nat → ℝ} {a b : ℝ}

theorem const (a : ℝ) : Tendsto (fun _ => a) a := fun _ _ => ⟨0, by grind⟩

theorem add (hs : Tendsto s a) (ht : Tendsto t b) : Tendsto (fun n => s n + t n) (a + b) := by
  intro ε hε
  obtain ⟨M, hM⟩ := hs (ε / 2) (by grind)
  obtain ⟨N, hN⟩ := ht (ε / 2) (by grind)
  refine ⟨M + N, fun n hn => ?_⟩
  have := hM n (by omega)
  have := hN n (by omega)
  grind

theorem le_limit (hs : Tendsto s a) (hmono : ∀ n, s n ≤ s (n + 1)) (n : Nat) : s n ≤ a := by
  refine Classical.byContradiction fun hlt => ?_
  obtain ⟨N, hN⟩ := hs ((s n - a) / 2) (by grind)
  have hle (k : Nat) : s n ≤ s (n + k) := by
    induction k with
    | zero => exact le_refl _
    | succ k ih => exact le_trans ih (hmono _)
  have := hN (n + N) (by omega)
  have := hle N
  clear hN hle hmono
  grind

/-- The telescoping series of an increasing sequence. -/
theorem tsum_eq (hs : Tendsto s a) {d : Nat → ℝ} (hd : ∀ n, 0 ≤ d n)
    (hstep : ∀ n, s (n + 1) = s n + d n) : ∑' n, ofReal (d n) = ofReal (a - s 0) := by
  have hsum (n : Nat) : 0 ≤ s n - s 0 ∧ sum (fun n => ofReal (d n)) n = ofReal (s n - s 0) := by
    induction n with
    | zero => exact ⟨by grind, (ofReal_of_nonpos (by grind)).symm⟩
    | succ n ih =>
      rw [sum, ih.2, ← ofReal_add ih.1 (hd n), hstep]
      exact ⟨by have := hd n; grind, congrArg ofReal (by grind)⟩
  have hle := hs.le_limit fun n => by rw [hstep]; have := hd n; grind
  refine le_antisymm (iSup_le fun n => ?_) (le_of_forall_pos_le_add fun ε hε => ?_)
  · exact (hsum n).2 ▸ ofReal_le_ofReal (by have := hle n; grind)
  · obtain ⟨N, hN⟩ := hs ε hε
    refine le_trans ?_ (add_le_add (le_iSup _ N) (le_refl _))
    rw [(hsum N).2, ← ofReal_add (hsum N).1 (le_of_lt hε)]
    exact ofReal_le_ofReal (by have := hN N (Nat.le_refl N); grind)

end Tendsto

/-! ## Picking an index with a uniform number -/

section Pick
variable {c : Nat → ℝ} (hzero : c 0 = 0) (hmono : ∀ l, c l ≤ c (l + 1)) (hone : ∀ l, c l ≤ 1)
include hzero hmono hone

theorem prob_isFirst_le (l : Nat) :
    uniform.prob (fun z => IsFirst (fun i => z ≤ c (i + 1)) l) = ofReal (c (l + 1) - c l) := by
  have hle {i j : Nat} (h : i ≤ j) : c i ≤ c j := by
    induction h with
    | refl => exact le_refl _
    | step _ ih => exact le_trans ih (hmono _)
  have hnonneg (i : Nat) : 0 ≤ c i := hzero ▸ hle (Nat.zero_le i)
  have hcdf (i : Nat) := uniform_spec.prob_le (hnonneg i) (hone i)
  refine eq_ofReal_sub (hnonneg l) (hnonneg _) ?_
  cases l with
  | zero => simpa [hzero, IsFirst] using hcdf 1
  | succ l =>
    rw [← hcdf, ← hcdf, ← isProb_uniform.prob_or (Real.measurableSet_le _)
      (.isFirst (fun i => Real.measurableSet_le (c (i + 1))) (l + 1))
      fun z hz h => h.2 l (by omega) hz]
    refine prob_congr fun z => ⟨fun h => h.elim (le_trans · (hmono _)) (·.1), fun h => ?_⟩
    exact (Classical.em _).imp_right fun hz => ⟨h, fun i hi hzi => hz (le_trans hzi (hle hi))⟩

/-- Inverting the distribution function `c` picks `l` with probability `c (l + 1) - c l`. -/
theorem lintegral_atFirst_le (hsum : ∑' l, ofReal (c (l + 1) - c l) = 1) (g : Nat → ℝ≥0∞) :
    ∫⁻ z, g (atFirst (fun l => z ≤ c (l + 1)) id 0) ∂uniform =
      ∑' l, ofReal (c (l + 1) - c l) * g l := by
  have hfirst := MeasurableSet.isFirst fun l => Real.measurableSet_le (c (l + 1))
  have hnone := MeasurableSet.iInter fun l => (Real.measurableSet_le (c (l + 1))).not
  have hsplit (g : Nat → ℝ≥0∞) : ∫⁻ z, g (atFirst (fun l => z ≤ c (l + 1)) id 0) ∂uniform =
      ∑' l, ofReal (c (l + 1) - c l) * g l + g 0 * uniform.prob fun z => ∀ l, ¬z ≤ c (l + 1) := by
    have hterm (l : Nat) := (hfirst l).indicator.const_mul (g l)
    simp only [apply_atFirst g, id]
    rw [isProb_uniform.lintegral_add_indicator (.tsum hterm) _ hnone,
      isProb_uniform.lintegral_tsum hterm]
    refine congrArg (· + _) (tsum_congr fun l => ?_)
    rw [isProb_uniform.lintegral_const_mul _ (hfirst l).indicator, ← prob,
      prob_isFirst_le hzero hmono hone, CommSemiring.mul_comm]
  have hmass := (hsplit fun _ => 1).symm
  simp only [Semiring.mul_one, Semiring.one_mul, hsum, isProb_uniform.lintegral_one] at hmass
  rw [← ofReal_one] at hmass
  rw [hsplit, eq_ofReal_sub (by grind) (by grind) hmass, ofReal_of_nonpos (x := 1 - 1) (by grind),
    Semiring.mul_zero, Semiring.add_zero]

end Pick

namespace Levels.Valid
variable {X : Type} [MeasurableSpace X] {L : Levels X} (H : L.Valid)
include H

/-! ## The level -/

theorem bound_nonneg (l : Nat) (x : X) : 0 ≤ L.bound l x := by
  have := H.change_le l x
  grind

theorem cumulative_le_succ (x : X) (l : Nat) : L.cumulative x l ≤ L.cumulative x (l + 1) := by
  have := H.bound_nonneg l x
  grind [cumulative]

theorem cumulative_le_total (x : X) (l : Nat) : L.cumulative x l ≤ L.total x :=
  (H.tendsto_cumulative x).le_limit (H.cumulative_le_succ x) l

theorem total_nonneg (x : X) : 0 ≤ L.total x := H.cumulative_le_total x 0

theorem tsum_bound (x : X) : ∑' l, ofReal (L.bound l x) = ofReal (L.total x) :=
  ((H.tendsto_cumulative x).tsum_eq (H.bound_nonneg · x) fun _ => rfl).trans
    (congrArg ofReal (by grind [cumulative]))

theorem lintegral_level (x : X) (g : Nat → ℝ≥0∞) :
    ofReal (L.total x) * ∫⁻ z, g (L.level x z) ∂uniform = ∑' l, ofReal (L.bound l x) * g l := by
  have htotal := H.total_nonneg x
  by_cases hzero : L.total x = 0
  · have (l : Nat) : ofReal (L.bound l x) = 0 := eq_zero_of_le <| by
      simpa [H.tsum_bound, hzero] using le_tsum (fun l => ofReal (L.bound l x)) l
    simp [hzero, this]
  have hinv := ofReal_inv_mul (x := L.total x) (by grind)
  have hstep (l : Nat) :
      ofReal (L.cumulative x (l + 1) / L.total x - L.cumulative x l / L.total x) =
        ofReal (L.total x)⁻¹ * ofReal (L.bound l x) := by
    rw [← ofReal_mul (Real.inv_nonneg htotal) (H.bound_nonneg l x), cumulative]
    exact congrArg ofReal (by grind)
  simp only [level]
  rw [lintegral_atFirst_le (c := fun l => L.cumulative x l / L.total x) (by grind [cumulative])
    (fun l => Real.div_le_div_right htotal (H.cumulative_le_succ x l))
    (fun l => Real.div_le_one htotal (H.cumulative_le_total x l))
    (by simp only [hstep, tsum_mul_left, H.tsum_bound, hinv])]
  simp only [hstep, Semiring.mul_assoc, tsum_mul_left]
  rw [CommSemiring.mul_left_comm, ← Semiring.mul_assoc, hinv, Semiring.one_mul]

theorem measurable_cumulative : ∀ l, Measurable (L.cumulative · l)
  | 0 => .const 0
  | l + 1 => (measurable_cumulative l).radd (H.measurable_bound l)

theorem measurable_level : Measurable fun p : X × ℝ => L.level p.1 p.2 :=
  .atFirst (fun l => Measurable.snd.le
    (((H.measurable_cumulative (l + 1)).div H.measurable_total).comp .fst)) .const 0

/-! ## The estimate -/

theorem measurable_estimate : Measurable fun p : X × ℝ => L.estimate p.1 p.2 := by
  have hratio (l : Nat) : Measurable fun p : X × ℝ => L.change l p.1 / L.bound l p.1 :=
    (((H.measurable_logLik _).sub (H.measurable_logLik l)).div (H.measurable_bound l)).comp .fst
  exact ((H.measurable_total.comp .fst).rmul (.select hratio H.measurable_level)).sub
    (H.measurable_total.comp .fst)

theorem ratio_mem (l : Nat) (x : X) :
    -1 ≤ L.change l x / L.bound l x ∧ L.change l x / L.bound l x ≤ 1 := by
  have hchange := H.change_le l x
  have hneg := Real.div_le_one (a := -L.change l x) (H.bound_nonneg l x) (by grind)
  rw [show -L.change l x / L.bound l x = -(L.change l x / L.bound l x) by grind] at hneg
  exact ⟨by grind, Real.div_le_one (H.bound_nonneg l x) hchange.2⟩

theorem estimate_mem (x : X) (z : ℝ) : -2 * L.total x ≤ L.estimate x z ∧ L.estimate x z ≤ 0 := by
  have hlow := Real.mul_le_mul_left (H.total_nonneg x) (H.ratio_mem (L.level x z) x).1
  have hhigh := Real.mul_le_mul_left (H.total_nonneg x) (H.ratio_mem (L.level x z) x).2
  rw [estimate]
  generalize L.change _ x / L.bound _ x = r at hlow hhigh
  grind

theorem ofReal_bound_mul_ratio (l : Nat) (x : X) :
    ofReal (L.bound l x) * ofReal (L.change l x / L.bound l x + 1) =
      ofReal (L.change l x + L.bound l x) := by
  rw [← ofReal_mul (H.bound_nonneg l x) (by have := H.ratio_mem l x; grind)]
  refine congrArg ofReal ?_
  have := H.change_le l x
  by_cases hzero : L.bound l x = 0
  · rw [hzero, Semiring.zero_mul]
    grind
  · rw [Semiring.left_distrib, CommSemiring.mul_comm, Field.div_mul_cancel hzero, Semiring.mul_one]

theorem mean_estimate (x : X) : uniform.mean (L.estimate x) = L.limit x - L.envelope x := by
  obtain ⟨hlow, -, hmean⟩ := isProb_uniform.mean_spec (f := L.estimate x)
    (H.measurable_estimate.fix_left x) (H.estimate_mem x · |>.1) (H.estimate_mem x · |>.2)
  have hshift (z : ℝ) : ofReal (L.estimate x z - -2 * L.total x) = ofReal (L.total x) *
      ofReal (L.change (L.level x z) x / L.bound (L.level x z) x + 1) := by
    rw [← ofReal_mul (H.total_nonneg x) (by have := H.ratio_mem (L.level x z) x; grind), estimate]
    exact congrArg ofReal (by grind)
  -- `logLik l + cumulative l` increases by `change l + bound l` at each level.
  have hlimit := (H.tendsto_logLik x).add (H.tendsto_cumulative x)
  have hd (l : Nat) : 0 ≤ L.change l x + L.bound l x := by have := H.change_le l x; grind
  have hstep (l : Nat) : L.logLik (l + 1) x + L.cumulative x (l + 1) =
      L.logLik l x + L.cumulative x l + (L.change l x + L.bound l x) := by
    grind [cumulative, change]
  have hstart := hlimit.le_limit (fun l => by have := hd l; have := hstep l; grind) 0
  let g (l : Nat) := ofReal (L.change l x / L.bound l x + 1)
  rw [lintegral_congr hshift, isProb_uniform.lintegral_const_mul _
      ((Measurable.of_nat g).comp (H.measurable_level.fix_left x)),
    H.lintegral_level x g, tsum_congr (H.ofReal_bound_mul_ratio · x), hlimit.tsum_eq hd hstep]
    at hmean
  have := ofReal_inj (OrderedAdd.sub_nonneg_iff.2 hstart) (OrderedAdd.sub_nonneg_iff.2 hlow) hmean
  clear hshift hd hstep hmean
  grind [envelope, cumulative]

/-! ## Screening, and the output -/

theorem measurable_envelope : Measurable L.envelope :=
  (H.measurable_logLik 0).radd H.measurable_total

/-- The ceilings reject nothing that the envelope would accept. -/
theorem all_ceilings_iff (x : X) (u : ℝ) :
    ((L.ceilings ++ [L.envelope]).all fun c => u ≤ exp (c x - L.peak)) ↔
      u ≤ exp (L.envelope x - L.peak) := by
  simp only [List.all_append, List.all_cons, List.all_nil, Bool.and_true, Bool.and_eq_true,
    List.all_eq_true, decide_eq_true_eq]
  exact ⟨And.right, fun h => ⟨fun c hc =>
    le_trans h (Real.exp_le_exp.2 (by have := H.le_ceiling c hc x; grind)), h⟩⟩

theorem screened_same_tilted :
    (firstAccepted (attempt L.prior L.screen)).Same (L.prior.tilted L.envelope) := by
  have hmeas := H.measurable_envelope.sub (.const L.peak)
  have hnonpos (x : X) : L.envelope x - L.peak ≤ 0 := by have := H.le_peak x; grind
  obtain ⟨p, hp, -, hmass⟩ := H.isProb_prior.exists_lintegral_exp hmeas hnonpos
  refine Thinning.firstAccepted_same_tilted (cost := fun _ => 0)
    ⟨H.isProb_prior, hmeas, .const 0, hnonpos, hp, hmass, fun x d c a b => ?_⟩ fun _ => rfl
  have hset := Real.measurableSet_le (exp (L.envelope x - L.peak))
  simp only [screen, lintegral_bind, lintegral_pure, H.all_ceilings_iff, cast_zero]
  rw [isProb_uniform.lintegral_add (.const _) (.ite hset (.const a) (.const b)),
    isProb_uniform.lintegral_const, isProb_uniform.lintegral_ite hset (Real.exp_nonneg _)
      (uniform_spec.prob_le (Real.exp_nonneg _) (Real.exp_le_one (hnonpos x)))]

theorem model (b : Bool) : (L.model b).Valid where
  isProb_proposal :=
    H.screened_same_tilted.isProb (H.isProb_prior.tilted H.measurable_envelope H.le_peak)
  isProb_noise := isProb_uniform
  measurable_estimate := H.measurable_estimate
  measurable_low := (Measurable.const _).rmul H.measurable_total
  low_le x z := (H.estimate_mem x z).1
  le_high x z := (H.estimate_mem x z).2

theorem output_same_posterior (b : Bool) : (L.model b).output.Same (L.prior.tilted L.limit) := by
  refine (H.model b).output_same_tilted.trans <| H.isProb_prior.tilted_tilted (c := 0)
    H.screened_same_tilted H.measurable_envelope (H.model b).measurable_logWeight H.le_peak
    (H.model b).logWeight_le_high fun x => ?_
  rw [show (L.model b).logWeight x = _ from H.mean_estimate x]
  grind

theorem rate_mul_lintegral_level (b : Bool) (x : X) (cost : Nat → ℝ≥0∞) :
    ofReal ((L.model b).rate x) * ∫⁻ z, cost (L.level x z) ∂uniform =
      ofReal 2 * ∑' l, ofReal (L.bound l x) * cost l := by
  rw [← H.lintegral_level, ← Semiring.mul_assoc, ← ofReal_mul (by grind) (H.total_nonneg x)]
  exact congrArg (ofReal · * _) (show 0 - -2 * L.total x = _ by grind)

end Levels.Valid
end Tiltwise
