import Tiltwise.Foundation.Law.Poisson
import Tiltwise.Foundation.Measure.IID
import Tiltwise.Foundation.Measure.Uniform

/-!
# The foundation means what it says

The project builds its own reals and measure theory. These theorems rule out a false `exp`, a
notion of law so strong that real measures fail it, and named laws that do not exist.
-/

namespace Tiltwise
open ENNReal Law
open Real (exp)

variable {X : Type} [MeasurableSpace X]

/-- No other function has these two properties. -/
theorem exp_spec : (∀ a b, exp (a + b) = exp a * exp b) ∧ ∀ x, 1 + x ≤ exp x :=
  ⟨Real.exp_add, Real.add_one_le_exp⟩

/-- **The bridge.** Every ordinary probability measure is a law. -/
theorem exists_law_of_measure (m : Measure X) (h : m.of (fun _ => True) = 1) :
    ∃ μ : Law X, μ.IsProb ∧ ∀ A, MeasurableSet A → μ.prob A = m.of A :=
  ⟨m.toLaw, m.isProb_toLaw h, fun _ => m.prob_toLaw⟩

/-- Every law is an ordinary probability measure. -/
theorem exists_measure_of_law {μ : Law X} (hμ : μ.IsProb) :
    ∃ m : Measure X, m.of (fun _ => True) = 1 ∧ m.of = μ.prob :=
  ⟨⟨μ.prob, by simp [hμ.prob_const], hμ.prob_or, hμ.prob_exists⟩, by simp [hμ.prob_const], rfl⟩

/-- A law is determined by its measure. -/
theorem same_of_prob_eq {μ ν : Law X} (hμ : μ.IsProb) (hν : ν.IsProb)
    (h : ∀ A, MeasurableSet A → μ.prob A = ν.prob A) : μ.Same ν :=
  hμ.same_of_prob_eq hν h

/-- The uniform law on `[0, 1]` exists. -/
theorem isUniform_uniform : uniform.IsUniform := uniform_spec

/-- Infinite iid sequences exist, on any measurable space. -/
theorem isIID_iid {μ : Law X} (hμ : μ.IsProb) : μ.iid.IsIID μ := hμ.iid_spec

/-- The Poisson law is a probability law with mean `r`. -/
theorem poisson_spec {r : ℝ} (hr : 0 ≤ r) :
    (poisson r).IsProb ∧ ∫⁻ n, (n : Nat) ∂poisson r = ofReal r :=
  ⟨isProb_poisson hr, lintegral_poisson_id hr⟩

end Tiltwise
