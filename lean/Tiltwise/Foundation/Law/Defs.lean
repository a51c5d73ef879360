import Tiltwise.Foundation.Exp
import Tiltwise.Foundation.Measurable.Defs

/-!
# Probability laws

A law is given by its integral. Laws then form a monad, so that a program which draws random
numbers denotes the law of its result. Every ordinary probability measure is such a law, and the
uniform and iid laws named here exist: see `Tiltwise.Statements.Foundation`.
-/

noncomputable section
namespace Tiltwise
open ENNReal

/-- A way of integrating functions `X → [0, ∞]`. `Law.IsProb` says that it is a probability. -/
structure Law (X : Type) where
  lintegral : (X → ℝ≥0∞) → ℝ≥0∞

/-- The integral of `f` over `x ~ μ`. -/
scoped notation "∫⁻ " x ", " f:60 " ∂" μ:70 => Law.lintegral μ fun x => f

/-- `pure x` is the point mass at `x`; `μ >>= κ` draws `x ~ μ` and then draws from `κ x`. -/
instance : Monad Law where
  pure x := ⟨fun f => f x⟩
  bind μ κ := ⟨fun f => ∫⁻ x, (κ x).lintegral f ∂μ⟩

variable {S X : Type}

/-- `f 0 * … * f (n - 1)`; the empty product is 1. -/
def prod {R : Type} [Mul R] [OfNat R 1] (f : Nat → R) : Nat → R
  | 0 => 1
  | n + 1 => f 0 * prod (fun i => f (i + 1)) n

/-- `n` is the first index at which `P` holds. -/
def IsFirst (P : Nat → Prop) (n : Nat) : Prop := P n ∧ ∀ i < n, ¬P i

open Classical in
/-- `g n` for the first `n` at which `P` holds, or `default` if there is none. -/
def atFirst (P : Nat → Prop) (g : Nat → X) (default : X) : X :=
  if h : ∃ n, IsFirst P n then g (choose h) else default

namespace Law

/-- The probability of `A`. -/
def prob (μ : Law X) (A : X → Prop) : ℝ≥0∞ := ∫⁻ x, 𝟙[A x] ∂μ

/-- The mean of a real function: the integral of its positive part less that of its negative. -/
def mean (μ : Law X) (f : X → ℝ) : ℝ :=
  (∫⁻ x, ofReal (f x) ∂μ).toReal - (∫⁻ x, ofReal (-f x) ∂μ).toReal

/-- The law proportional to `exp w · μ`. -/
def tilted (μ : Law X) (w : X → ℝ) : Law X where
  lintegral f :=
    ofReal (∫⁻ x, ofReal (Real.exp (w x)) ∂μ).toReal⁻¹ * ∫⁻ x, ofReal (Real.exp (w x)) * f x ∂μ

/-- The Poisson law: `n` has probability `exp (-r) rⁿ / n!`. -/
def poisson (r : ℝ) : Law Nat where
  lintegral f := ∑' n, ofReal (Real.exp (-r)) * Real.expTerm r n * f n

variable [MeasurableSpace S] [MeasurableSpace X]

/-- The integral has mass one, is linear, and satisfies monotone convergence. -/
structure IsProb (μ : Law X) : Prop where
  lintegral_one : ∫⁻ _, 1 ∂μ = 1
  lintegral_add {f g : X → ℝ≥0∞} : Measurable f → Measurable g →
    ∫⁻ x, f x + g x ∂μ = ∫⁻ x, f x ∂μ + ∫⁻ x, g x ∂μ
  lintegral_const_mul (c : ℝ≥0∞) {f : X → ℝ≥0∞} : Measurable f →
    ∫⁻ x, c * f x ∂μ = c * ∫⁻ x, f x ∂μ
  lintegral_iSup {f : Nat → X → ℝ≥0∞} : (∀ n, Measurable (f n)) → (∀ x, Increasing (f · x)) →
    ∫⁻ x, ⨆ n, f n x ∂μ = ⨆ n, ∫⁻ x, f n x ∂μ

/-- The two laws give every measurable function the same integral. -/
def Same (μ ν : Law X) : Prop := ∀ f, Measurable f → ∫⁻ x, f x ∂μ = ∫⁻ x, f x ∂ν

/-- A Markov kernel from `S` to `X`. -/
structure IsMarkov (κ : S → Law X) : Prop where
  isProb (s : S) : (κ s).IsProb
  measurable_prob {A : X → Prop} : MeasurableSet A → Measurable fun s => (κ s).prob A

/-- `μ` is uniform on `[0, 1]`. -/
structure IsUniform (μ : Law ℝ) : Prop extends μ.IsProb where
  prob_le {t : ℝ} : 0 ≤ t → t ≤ 1 → μ.prob (· ≤ t) = ofReal t

/-- Under `ρ`, the terms of a sequence are independent, each with law `μ`. -/
structure IsIID (ρ : Law (Nat → X)) (μ : Law X) : Prop extends ρ.IsProb where
  prob_box (n : Nat) {A : Nat → X → Prop} : (∀ i, MeasurableSet (A i)) →
    ρ.prob (fun ω => ∀ i < n, A i (ω i)) = prod (fun i => μ.prob (A i)) n

instance : Nonempty (Law X) := ⟨⟨fun _ => 0⟩⟩

/-- The uniform law on `[0, 1]`. -/
def uniform : Law ℝ := Classical.epsilon IsUniform

/-- The law of an infinite sequence of independent draws from `μ`. -/
def iid (μ : Law X) : Law (Nat → X) := Classical.epsilon (IsIID · μ)

end Law

/-- A measure in the ordinary sense: a function of sets that is countably additive, stated here as
additive and continuous along increasing unions. -/
structure Measure (X : Type) [MeasurableSpace X] where
  of : (X → Prop) → ℝ≥0∞
  of_empty : of (fun _ => False) = 0
  of_or {A B : X → Prop} : MeasurableSet A → MeasurableSet B → (∀ x, A x → ¬B x) →
    of (fun x => A x ∨ B x) = of A + of B
  of_exists {A : Nat → X → Prop} : (∀ n, MeasurableSet (A n)) → (∀ n x, A n x → A (n + 1) x) →
    of (fun x => ∃ n, A n x) = ⨆ n, of (A n)

end Tiltwise
