import Tiltwise.Statements.Rejection

/-!
# The theorem for `|W| ≤ B`

All nine conclusions in one theorem, derived from the case of two-sided bounds.
-/

noncomputable section
namespace Tiltwise
open ENNReal Law
open Real (exp)

variable {S X A : Type}

/-- Proposals from `Q`, noise from `ν`, and estimates `W` in `[-B, B]`. -/
def Model.symmetric (Q : Law X) (ν : Law A) (W : X → A → ℝ) (B : ℝ) (shortCircuit : Bool) :
    Model X A :=
  { proposal := Q, noise := ν, estimate := W, low := fun _ => -B, high := B, shortCircuit }

section
variable (Q : Law X) (ν : Law A) (W : X → A → ℝ) (B : ℝ) (b : Bool) (x : X) (z : A)

/-- The count `N` is Poisson with mean `2 B`. -/
theorem Model.rate_symmetric : (symmetric Q ν W B b).rate x = 2 * B :=
  show B - -B = 2 * B by grind

/-- The factors are `(B + W) / (2 B)`. -/
theorem Model.factor_symmetric : (symmetric Q ν W B b).factor x z = (B + W x z) / (2 * B) :=
  show (W x z - -B) / (B - -B) = _ by congr 1 <;> grind

end

variable [MeasurableSpace S] [MeasurableSpace X] [MeasurableSpace A]

/-- What holds at one state. `Q` is the proposal law, `w` the mean estimate and `p` the chance that
an attempt accepts. -/
structure Conclusions (M : Model X A) (Q : Law X) (w : X → ℝ) (B p : ℝ) : Prop where
  /-- **1.** The chance of acceptance, given `x`. -/
  accept_given (x : X) : (M.sampler.judge x).prob (·.accepted) = ofReal (exp (w x - B))
  /-- **2.** The law of the accepted proposals, and its mass. -/
  accepted (f : X → ℝ≥0∞) : Measurable f →
    ∫⁻ a, 𝟙[a.accepted] * f a.proposal ∂M.once = ∫⁻ x, ofReal (exp (w x - B)) * f x ∂Q
  mass : ofReal p = ∫⁻ x, ofReal (exp (w x - B)) ∂Q
  /-- **3.** The lower bound on `p`. -/
  exp_le : exp (-(2 * B)) ≤ p
  /-- **4.** The chance that the first `n` attempts all fail. -/
  failure (n : Nat) : M.failure n = ofReal ((1 - p) ^ n)
  /-- **5.** The chance of never succeeding. -/
  never : M.neverSucceeds = 0
  /-- **6.** The output law. -/
  output : M.output.Same (Q.tilted w)
  /-- **8.** The expected charge, and its bound. -/
  charge : M.expectedCharge = ofReal (2 * B / p)
  charge_le : M.expectedCharge ≤ ofReal (2 * B * exp (2 * B))
  /-- **9.** The same on an infinite stream of attempts. -/
  pathwise : Pathwise M

theorem Model.Valid.conclusions {Q : Law X} {ν : Law A} {W : X → A → ℝ} {B : ℝ} {b : Bool}
    (H : (symmetric Q ν W B b).Valid) (hB : 0 < B) :
    Conclusions (symmetric Q ν W B b) Q (fun x => ν.mean (W x)) B
      (symmetric Q ν W B b).acceptance where
  accept_given := prob_accept_given H
  accepted _ := lintegral_accepted H
  mass := acceptance_eq_mass H
  exp_le := Tiltwise.exp_neg_le_acceptance H fun _ => Std.le_of_eq (rate_symmetric ..)
  failure := failure_eq_pow H
  never := Tiltwise.neverSucceeds_eq_zero H
  output := Tiltwise.output_same_tilted H
  charge := by
    rw [expectedCharge_eq H, Lean.Grind.Field.div_eq_mul_inv,
      ofReal_mul (by grind) (Real.inv_nonneg (Std.le_of_lt (acceptance_mem_unit H).1))]
    simp only [meanRate, rate_symmetric, H.isProb_proposal.lintegral_const]
  charge_le := Tiltwise.expectedCharge_le H fun _ => Std.le_of_eq (rate_symmetric ..)
  pathwise := pathwise H

/-- **The Poisson rejection theorem.** Let `Q` be a Markov kernel, `ν` a probability law, `B > 0`,
and `W` jointly measurable with `|W| ≤ B`. Then, with or without the short circuit, the output law
is a Markov kernel (**7**), and the other conclusions hold at every state. -/
theorem poisson_rejection {Q : S → Law X} {ν : Law A} {W : S → X → A → ℝ} {B : ℝ}
    (hQ : IsMarkov Q) (hν : ν.IsProb) (hB : 0 < B)
    (hW : Measurable fun p : (S × X) × A => W p.1.1 p.1.2 p.2)
    (hbound : ∀ s x z, -B ≤ W s x z ∧ W s x z ≤ B) (shortCircuit : Bool) :
    let M s := Model.symmetric (Q s) ν (W s) B shortCircuit
    IsMarkov (fun s => (M s).output) ∧
      ∀ s, Conclusions (M s) (Q s) (fun x => ν.mean (W s x)) B (M s).acceptance := by
  intro M
  have H (s : S) : (M s).Valid :=
    ⟨hQ.isProb s, hν, hW.comp (((Measurable.const s).prodMk .fst).prodMk .snd), .const _,
      fun x z => (hbound s x z).1, fun x z => (hbound s x z).2⟩
  exact ⟨isMarkov_output ⟨H, hQ, hν.isMarkov, hW⟩, fun s => (H s).conclusions hB⟩

end Tiltwise
