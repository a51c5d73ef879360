import Tiltwise.Foundation.Law.Kernel

/-!
# Finitely many independent draws

The finite products of a law, and the compactness argument of Ionescu-Tulcea, which lets them be
extended to infinite sequences on any measurable space.
-/

noncomputable section
namespace Tiltwise.Product
open Lean.Grind Std ENNReal Law

variable {X Y : Type} {n k : Nat}

/-- `f` looks only at the first `n` terms of a sequence. -/
def DependsOn (n : Nat) (f : (Nat → X) → Y) : Prop :=
  ∀ ω ω', (∀ i < n, ω i = ω' i) → f ω = f ω'

namespace DependsOn
variable {f : (Nat → X) → Y}

theorem tail (hf : DependsOn (n + 1) f) (a : X) : DependsOn n fun ω => f (cons a ω) :=
  fun _ _ h => hf _ _ fun
    | 0, _ => rfl
    | i + 1, _ => h i (by omega)

theorem mono (hf : DependsOn n f) (hnk : n ≤ k) : DependsOn k f :=
  fun _ _ h => hf _ _ fun i _ => h i (by omega)

theorem comp {Z : Type} (hf : DependsOn n f) (g : Y → Z) : DependsOn n fun ω => g (f ω) :=
  fun _ _ h => congrArg g (hf _ _ h)

theorem eq_of_zero (hf : DependsOn 0 f) (ω ω' : Nat → X) : f ω = f ω' := hf _ _ (by simp)

end DependsOn

/-- `n` independent draws from `μ`, followed by `pad` for ever. -/
def draws (μ : Law X) (pad : X) : Nat → Law (Nat → X)
  | 0 => pure fun _ => pad
  | n + 1 => μ >>= fun a => draws μ pad n >>= fun ω => pure (cons a ω)

/-- The limit of the integrals of `f n` over `n` draws. -/
def value (μ : Law X) (pad : X) (f : Nat → (Nat → X) → ℝ≥0∞) : ℝ≥0∞ :=
  ⨆ n, (draws μ pad n).lintegral (f n)

/-- The family `f`, once the first term is known to be `a`. -/
def shift (f : Nat → (Nat → X) → ℝ≥0∞) (a : X) (n : Nat) (ω : Nat → X) : ℝ≥0∞ :=
  f (n + 1) (cons a ω)

/-- The sequence made by picking a first term for `f`, shifting, and repeating. -/
def path (pick : (Nat → (Nat → X) → ℝ≥0∞) → X) (f : Nat → (Nat → X) → ℝ≥0∞) : Nat → X
  | 0 => pick f
  | n + 1 => path pick (shift f (pick f)) n

variable [MeasurableSpace X] {μ : Law X} {pad : X} {f : Nat → (Nat → X) → ℝ≥0∞}
  {g : (Nat → X) → ℝ≥0∞}

/-- An increasing family in which `f n` is a measurable function of the first `n` terms. -/
structure Adapted (f : Nat → (Nat → X) → ℝ≥0∞) : Prop where
  measurable (n : Nat) : Measurable (f n)
  dependsOn (n : Nat) : DependsOn n (f n)
  increasing (ω : Nat → X) : Increasing (f · ω)

theorem adapted_const (c : ℝ≥0∞) : Adapted fun _ (_ : Nat → X) => c :=
  ⟨fun _ => .const c, fun _ _ _ _ => rfl, fun _ _ => le_refl c⟩

theorem Adapted.shift (hf : Adapted f) (a : X) : Adapted (shift f a) where
  measurable _ := ((hf.measurable _).comp .cons).fix_left a
  dependsOn _ := (hf.dependsOn _).tail a
  increasing _ _ := hf.increasing _ _

variable (hμ : μ.IsProb)
include hμ

theorem isProb_draws (pad : X) : ∀ n, (draws μ pad n).IsProb
  | 0 => isProb_pure _
  | n + 1 => hμ.bind ((isProb_draws pad n).isMarkov.bind (isMarkov_pure .cons))

theorem measurable_lintegral_cons (hg : Measurable g) (n : Nat) :
    Measurable fun a => ∫⁻ ω, g (cons a ω) ∂draws μ pad n :=
  (isProb_draws hμ pad n).isMarkov.measurable_lintegral (hg.comp .cons)

/-- Draws that a function does not look at make no difference. -/
theorem lintegral_draws_of_le (hg : DependsOn n g) (hnk : n ≤ k) :
    (draws μ pad k).lintegral g = (draws μ pad n).lintegral g := by
  induction n generalizing k g with
  | zero =>
    exact (lintegral_congr fun ω => hg.eq_of_zero ω fun _ => pad).trans
      ((isProb_draws hμ pad k).lintegral_const _)
  | succ n ih =>
    obtain ⟨k, rfl⟩ : ∃ j, k = j + 1 := ⟨k - 1, by omega⟩
    exact lintegral_congr (μ := μ) fun a => ih (hg.tail a) (by omega)

theorem prob_draws_box (n : Nat) {A : Nat → X → Prop} (hA : ∀ i, MeasurableSet (A i)) :
    (draws μ pad n).prob (fun ω => ∀ i < n, A i (ω i)) = prod (fun i => μ.prob (A i)) n := by
  induction n generalizing A with
  | zero => simp [draws, prob, prod]
  | succ n ih =>
    have htail := MeasurableSet.forall_lt (fun i => Measurable.eval i _ (hA (i + 1))) n
    rw [prod, ← ih fun i => hA (i + 1)]
    simp only [draws, prob, lintegral_bind, lintegral_pure, Nat.forall_lt_succ_left, cons_zero,
      cons_succ, indicator_and, (isProb_draws hμ pad n).lintegral_const_mul _ htail.indicator,
      hμ.lintegral_mul_const _ (hA 0).indicator]

theorem increasing_lintegral (hf : Adapted f) :
    Increasing fun n => (draws μ pad n).lintegral (f n) := fun n => by
  dsimp only
  rw [← lintegral_draws_of_le hμ (hf.dependsOn n) (Nat.le_succ n)]
  exact (isProb_draws hμ pad _).lintegral_mono (hf.measurable _) (hf.measurable _)
    (hf.increasing · n)

theorem measurable_value_shift (hf : Adapted f) : Measurable fun a => value μ pad (shift f a) :=
  .iSup fun n => measurable_lintegral_cons hμ (hf.measurable (n + 1)) n

theorem value_eq_lintegral (hf : Adapted f) : value μ pad f = ∫⁻ a, value μ pad (shift f a) ∂μ :=
  (iSup_succ (increasing_lintegral hμ hf)).symm.trans <| Eq.symm <|
    hμ.lintegral_iSup (fun n => measurable_lintegral_cons hμ (hf.measurable (n + 1)) n)
      fun a => increasing_lintegral hμ (hf.shift a)

/-- A value below `b` stays below `b` for some first term. -/
theorem exists_value_shift_lt (hf : Adapted f) {b : ℝ≥0∞} (h : value μ pad f < b) :
    ∃ a, value μ pad (shift f a) < b := by
  refine Classical.byContradiction fun hnone => h ?_
  have := hμ.lintegral_mono (.const b) (measurable_value_shift hμ hf) fun a =>
    Std.not_lt.1 fun hlt => hnone ⟨a, hlt⟩
  rwa [hμ.lintegral_const, ← value_eq_lintegral hμ hf] at this

/-- Choosing such a term again and again gives a sequence on which every `f n` is below `b`. -/
theorem exists_forall_lt (hf : Adapted f) {b : ℝ≥0∞} (h : value μ pad f < b) :
    ∃ ω, ∀ n, f n ω < b := by
  have := hμ.nonempty
  let pick (f) := Classical.epsilon fun a => value μ pad (shift f a) < b
  refine ⟨path pick f, fun n => ?_⟩
  induction n generalizing f with
  | zero =>
    rw [(hf.dependsOn 0).eq_of_zero _ fun _ => pad]
    exact lt_of_le_of_lt (le_iSup_of_le 0 (le_refl _)) h
  | succ n ih =>
    rw [show path pick f = cons (pick f) (path pick (shift f (pick f))) from
      funext fun | 0 => rfl | _ + 1 => rfl]
    exact ih (hf.shift _) (Classical.epsilon_spec (exists_value_shift_lt hμ hf h))

/-- If the `f n` rise above `g` on every sequence, their integrals rise above that of `g`. -/
theorem lintegral_le_value (hg : Measurable g) (hdep : DependsOn n g) (hf : Adapted f)
    (h : ∀ ω, g ω ≤ ⨆ k, f k ω) : (draws μ pad n).lintegral g ≤ value μ pad f := by
  induction n generalizing g f with
  | zero =>
    refine le_of_forall_lt_le fun b hb => Std.not_lt.1 fun hlt => ?_
    obtain ⟨ω, hω⟩ := exists_forall_lt hμ hf hlt
    exact hb (le_trans (le_of_eq (hdep.eq_of_zero _ ω))
      (le_trans (h ω) (iSup_le fun k => le_of_lt (hω k))))
  | succ n ih =>
    rw [value_eq_lintegral hμ hf]
    refine hμ.lintegral_mono (measurable_lintegral_cons hμ hg n) (measurable_value_shift hμ hf)
      fun a => ih ((hg.comp .cons).fix_left a) (hdep.tail a) (hf.shift a) fun ω => ?_
    exact le_trans (h _) (le_of_eq (iSup_succ (hf.increasing _)).symm)

end Tiltwise.Product
