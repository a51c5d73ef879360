import Tiltwise.Foundation.Law.Mean
import Tiltwise.Foundation.Law.Poisson
import Tiltwise.Foundation.Measure.IID
import Tiltwise.Foundation.Measure.Uniform
import Tiltwise.Model

/-!
# The Poisson coin

Given `N`, the factors are independent, so the coin accepts with probability `fᴺ`, where `f` is the
mean factor. The Poisson generating function turns that into `exp (w - high)`.
-/

noncomputable section
namespace Tiltwise
open Lean.Grind Std ENNReal Law
open Real (exp)

variable {X A : Type} [MeasurableSpace X] [MeasurableSpace A]

theorem prod_mem_unit {f : Nat → ℝ} (h : ∀ i, 0 ≤ f i ∧ f i ≤ 1) (n : Nat) :
    0 ≤ prod f n ∧ prod f n ≤ 1 := by
  induction n generalizing f with
  | zero => grind [prod]
  | succ n ih =>
    have htail := ih fun i => h (i + 1)
    exact ⟨Real.mul_nonneg (h 0).1 htail.1, Real.mul_le_one (h 0).1 (h 0).2 htail.2⟩

theorem Measurable.prod {f : Nat → X → ℝ} (hf : ∀ i, Measurable (f i)) (n : Nat) :
    Measurable fun x => prod (f · x) n := by
  induction n generalizing f with
  | zero => exact .const 1
  | succ n ih => exact (hf 0).rmul (ih fun i => hf (i + 1))

namespace Draw

theorem measurable_fields :
    Measurable fun d : Draw X A => (((d.proposal, d.count), d.noise), d.uniform) :=
  fun B hB => Generated.basic ⟨B, hB, rfl⟩

theorem measurable_mk :
    Measurable fun p : ((X × Nat) × (Nat → A)) × ℝ => Draw.mk p.1.1.1 p.1.1.2 p.1.2 p.2 :=
  Generated.preimage fun _ ⟨_, hB, h⟩ => h ▸ hB

theorem measurable_proposal : Measurable fun d : Draw X A => d.proposal :=
  Measurable.fst.comp (Measurable.fst.comp (Measurable.fst.comp measurable_fields))

theorem measurable_count : Measurable fun d : Draw X A => d.count :=
  Measurable.snd.comp (Measurable.fst.comp (Measurable.fst.comp measurable_fields))

theorem measurable_noise : Measurable fun d : Draw X A => d.noise :=
  Measurable.snd.comp (Measurable.fst.comp measurable_fields)

theorem measurable_uniform : Measurable fun d : Draw X A => d.uniform :=
  Measurable.snd.comp measurable_fields

end Draw

namespace Model.Valid
variable {M : Model X A} (H : M.Valid)
include H

/-! ## Bounds and measurability -/

theorem logWeight_spec (x : X) : M.low x ≤ M.logWeight x ∧ M.logWeight x ≤ M.high ∧
    ∫⁻ z, ofReal (M.estimate x z - M.low x) ∂M.noise = ofReal (M.logWeight x - M.low x) :=
  H.isProb_noise.mean_spec (H.measurable_estimate.fix_left x) (H.low_le x) (H.le_high x)

theorem low_le_logWeight (x : X) : M.low x ≤ M.logWeight x := (H.logWeight_spec x).1

theorem logWeight_le_high (x : X) : M.logWeight x ≤ M.high := (H.logWeight_spec x).2.1

theorem rate_nonneg (x : X) : 0 ≤ M.rate x :=
  OrderedAdd.sub_nonneg_iff.2 (le_trans (H.low_le_logWeight x) (H.logWeight_le_high x))

theorem factor_mem_unit (x : X) (z : A) : 0 ≤ M.factor x z ∧ M.factor x z ≤ 1 :=
  ⟨Real.div_nonneg (OrderedAdd.sub_nonneg_iff.2 (H.low_le x z)) (H.rate_nonneg x),
    Real.div_le_one (H.rate_nonneg x) (by have := H.le_high x z; grind [Estimator.rate])⟩

theorem product_mem_unit (x : X) (z : Nat → A) (n : Nat) :
    0 ≤ prod (fun i => M.factor x (z i)) n ∧ prod (fun i => M.factor x (z i)) n ≤ 1 :=
  prod_mem_unit (fun _ => H.factor_mem_unit x _) n

theorem measurable_logWeight : Measurable M.logWeight :=
  H.isProb_noise.isMarkov.measurable_mean H.measurable_estimate

theorem measurable_rate : Measurable M.rate := (Measurable.const M.high).sub H.measurable_low

theorem measurable_factor : Measurable fun p : X × A => M.factor p.1 p.2 :=
  (H.measurable_estimate.sub (H.measurable_low.comp .fst)).div (H.measurable_rate.comp .fst)

theorem measurable_product (x : X) (n : Nat) :
    Measurable fun z : Nat → A => prod (fun i => M.factor x (z i)) n :=
  .prod (fun i => (H.measurable_factor.fix_left x).comp (.eval i)) n

theorem measurableSet_accepts : MeasurableSet M.Accepts := by
  have hfactor (i : Nat) : Measurable fun d : Draw X A => M.factor d.proposal (d.noise i) :=
    H.measurable_factor.comp
      (Draw.measurable_proposal.prodMk ((Measurable.eval i).comp Draw.measurable_noise))
  exact Draw.measurable_uniform.le (.select (Measurable.prod hfactor) Draw.measurable_count)

theorem isMarkov_drawAt : IsMarkov M.drawAt :=
  (isMarkov_poisson H.measurable_rate H.rate_nonneg).bind <| H.isProb_noise.iid.isMarkov.bind <|
    isProb_uniform.isMarkov.bind (isMarkov_pure Draw.measurable_mk)

theorem isProb_draw : M.draw.IsProb := H.isProb_proposal.bind H.isMarkov_drawAt

/-! ## The chance of acceptance -/

theorem lintegral_factor (x : X) :
    ∫⁻ z, ofReal (M.factor x z) ∂M.noise = ofReal ((M.logWeight x - M.low x) / M.rate x) := by
  have hinv := Real.inv_nonneg (H.rate_nonneg x)
  simp only [Estimator.factor, Field.div_eq_mul_inv,
    ofReal_mul (OrderedAdd.sub_nonneg_iff.2 (H.low_le x _)) hinv,
    ofReal_mul (OrderedAdd.sub_nonneg_iff.2 (H.low_le_logWeight x)) hinv]
  rw [H.isProb_noise.lintegral_mul_const _
    ((H.measurable_estimate.fix_left x).sub (.const _)).ofReal, (H.logWeight_spec x).2.2]

theorem lintegral_product (x : X) (n : Nat) :
    ∫⁻ z, ofReal (prod (fun i => M.factor x (z i)) n) ∂M.noise.iid =
      ofReal ((M.logWeight x - M.low x) / M.rate x) ^ n := by
  induction n with
  | zero => simpa [prod] using H.isProb_noise.iid.lintegral_one
  | succ n ih =>
    rw [pow_succ', ← ih, ← H.lintegral_factor, ← H.isProb_noise.lintegral_head_mul_tail
      (H.measurable_factor.fix_left x).ofReal (H.measurable_product x n).ofReal]
    exact lintegral_congr fun z =>
      ofReal_mul (H.factor_mem_unit x _).1 (H.product_mem_unit x _ n).1

theorem prob_accepts (x : X) :
    (M.drawAt x).prob M.Accepts = ofReal (exp (M.logWeight x - M.high)) := by
  have hlow := H.low_le_logWeight x
  have hhigh := H.logWeight_le_high x
  calc (M.drawAt x).prob M.Accepts
    _ = ∫⁻ n, ∫⁻ z, ofReal (prod (fun i => M.factor x (z i)) n) ∂M.noise.iid ∂poisson (M.rate x) :=
      lintegral_congr (μ := poisson _) fun n => lintegral_congr (μ := M.noise.iid) fun z =>
        uniform_spec.prob_le (H.product_mem_unit x z n).1 (H.product_mem_unit x z n).2
    _ = ofReal (exp (M.rate x * ((M.logWeight x - M.low x) / M.rate x) - M.rate x)) := by
      simp only [H.lintegral_product]
      exact lintegral_poisson_pow (H.rate_nonneg x) (Real.div_nonneg (by grind) (H.rate_nonneg x))
    _ = ofReal (exp (M.logWeight x - M.high)) := by
      congr 2
      by_cases hzero : M.rate x = 0
      · rw [hzero, Semiring.zero_mul]
        grind [Estimator.rate]
      · rw [CommSemiring.mul_comm, Field.div_mul_cancel hzero]
        grind [Estimator.rate]

theorem lintegral_count (x : X) : ∫⁻ d, (d.count : Nat) ∂M.drawAt x = ofReal (M.rate x) := by
  simp only [drawAt, lintegral_bind, lintegral_pure, isProb_uniform.lintegral_const,
    H.isProb_noise.iid.lintegral_const, lintegral_poisson_id (H.rate_nonneg x)]

/-! ## The program decides as the full product does -/

/-- With or without the short circuit, `coin` accepts when `u` is at most the full product. -/
theorem lintegral_coin (g : Bool → Nat → ℝ≥0∞) (x : X) (u : ℝ) (n left : Nat) {t : ℝ} (ht : 0 ≤ t) :
    ∫⁻ v, g v.accepted v.charge ∂M.sampler.coin x u n left t =
      ∫⁻ z, g (u ≤ t * prod (fun i => M.factor x (z i)) left) n ∂M.noise.iid := by
  induction left generalizing t with
  | zero => simp [Sampler.coin, prod, H.isProb_noise.iid.lintegral_const]
  | succ left ih =>
    rw [Sampler.coin]
    split
    next hstop =>
      have hfails (z : Nat → A) : ¬u ≤ t * prod (fun i => M.factor x (z i)) (left + 1) := fun h =>
        hstop.2 (le_trans h (by simpa using Real.mul_le_mul_left ht (H.product_mem_unit x z _).2))
      simp [hfails, H.isProb_noise.iid.lintegral_const]
    next =>
      rw [H.isProb_noise.lintegral_iid (.of_decide
        ((Measurable.const u).le ((Measurable.const t).rmul (H.measurable_product x _))) (g · n))]
      refine lintegral_congr (μ := M.noise) fun a => ?_
      simp only [prod, cons_zero, cons_succ, ← Semiring.mul_assoc]
      exact ih (Real.mul_nonneg ht (H.factor_mem_unit x a).1)

/-- The program draws `U` before the noise, and a `Draw` after it; Tonelli swaps them. -/
theorem lintegral_judge_eq_drawAt (g : Bool → Nat → ℝ≥0∞) (x : X) :
    ∫⁻ v, g v.accepted v.charge ∂M.sampler.judge x = ∫⁻ d, g (M.Accepts d) d.count ∂M.drawAt x := by
  refine lintegral_congr (μ := poisson (M.rate x)) fun n => ?_
  refine Eq.trans (lintegral_congr (μ := uniform) fun u => ?_) <|
    isProb_uniform.lintegral_swap H.isProb_noise.iid
      (f := fun u z => g (u ≤ prod (fun i => M.factor x (z i)) n) n)
      (.of_decide (Measurable.fst.le ((H.measurable_product x n).comp .snd)) (g · n))
  simpa using H.lintegral_coin g x u n n (t := 1) (by grind)

theorem lintegral_once_eq_draw (g : X → Bool → Nat → ℝ≥0∞) :
    ∫⁻ a, g a.proposal a.accepted a.charge ∂M.once =
      ∫⁻ d, g d.proposal (M.Accepts d) d.count ∂M.draw :=
  lintegral_congr (μ := M.proposal) fun x => H.lintegral_judge_eq_drawAt (g x) x

theorem lintegral_judge (x : X) (d c a b : ℝ≥0∞) :
    ∫⁻ v, d + c * v.charge + (if v.accepted then a else b) ∂M.sampler.judge x =
      d + c * ofReal (M.rate x) + (ofReal (exp (M.logWeight x - M.high)) * a +
        ofReal (1 - exp (M.logWeight x - M.high)) * b) := by
  have hprob := H.isMarkov_drawAt.isProb x
  have hcount := (Draw.measurable_count (X := X) (A := A)).natCast
  rw [H.lintegral_judge_eq_drawAt fun accepted n => d + c * n + if accepted then a else b]
  simp only [decide_eq_true_eq]
  rw [hprob.lintegral_add ((Measurable.const d).add (hcount.const_mul c))
      (.ite H.measurableSet_accepts (.const a) (.const b)),
    hprob.lintegral_add (.const d) (hcount.const_mul c), hprob.lintegral_const,
    hprob.lintegral_const_mul c hcount, H.lintegral_count,
    hprob.lintegral_ite H.measurableSet_accepts (Real.exp_nonneg _) (H.prob_accepts x)]

end Model.Valid
end Tiltwise
