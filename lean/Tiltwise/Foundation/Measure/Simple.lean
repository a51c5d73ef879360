import Tiltwise.Foundation.Law.Basic

/-!
# Integrals of simple functions against a measure
-/

noncomputable section
namespace Tiltwise
open Lean.Grind Std ENNReal

variable {X : Type} [MeasurableSpace X] {A E : X → Prop}

/-- A function of sets that adds up when a measurable set is cut in two. -/
def Additive (K : (X → Prop) → ℝ≥0∞) : Prop :=
  ∀ {E A}, MeasurableSet E → MeasurableSet A →
    K E = K (fun x => E x ∧ A x) + K fun x => E x ∧ ¬A x

theorem Measure.additive (m : Measure X) : Additive m.of := fun hE hA => by
  rw [← m.of_or (hE.and hA) (hE.and hA.not) (by grind)]
  exact congrArg m.of (set_ext (by grind))

/-- A finite sum of terms `c * 𝟙[A x]`. -/
inductive Simple (X : Type) [MeasurableSpace X]
  | zero
  | add (s : Simple X) (c : ℝ≥0∞) (A : X → Prop) (hA : MeasurableSet A)

namespace Simple

def eval : Simple X → X → ℝ≥0∞
  | zero, _ => 0
  | add s c A _, x => s.eval x + c * 𝟙[A x]

/-- The integral over the set `E`. -/
def integral (m : Measure X) : Simple X → (X → Prop) → ℝ≥0∞
  | zero, _ => 0
  | add s c A _, E => s.integral m E + c * m.of fun x => E x ∧ A x

/-- `s + d * t`. -/
def addMul (s : Simple X) (d : ℝ≥0∞) : Simple X → Simple X
  | zero => s
  | add t c A hA => add (s.addMul d t) (d * c) A hA

theorem eval_addMul (s t : Simple X) (d : ℝ≥0∞) (x : X) :
    (s.addMul d t).eval x = s.eval x + d * t.eval x := by
  induction t <;> simp only [addMul, eval, *] <;> grind

theorem integral_addMul (m : Measure X) (s t : Simple X) (d : ℝ≥0∞) :
    (s.addMul d t).integral m E = s.integral m E + d * t.integral m E := by
  induction t <;> simp only [addMul, integral, *] <;> grind

theorem measurable_eval : ∀ s : Simple X, Measurable s.eval
  | zero => .const 0
  | add s c _ hA => s.measurable_eval.add_indicator c hA

/-- The greedy approximations of a measurable function. -/
def approx {f : X → ℝ≥0∞} (hf : Measurable f) : Nat → Simple X
  | 0 => zero
  | n + 1 => add (approx hf n) (greedyStep n) _ (hf.greedy_add_lt n (greedyStep n))

theorem eval_approx {f : X → ℝ≥0∞} (hf : Measurable f) (x : X) :
    ∀ n, (approx hf n).eval x = greedy (f x) n
  | 0 => rfl
  | n + 1 => congrArg (· + _) (eval_approx hf x n)

variable (m : Measure X)

theorem additive_integral (s : Simple X) : Additive (s.integral m) := by
  intro E A hE hA
  induction s with
  | zero => simp [integral]
  | add s c B hB ih =>
    simp only [integral, ih, m.additive (hE.and hB) hA, and_right_comm (b := B _)]
    clear ih
    grind

/-- The integral of `d + (s + c * 𝟙[A])`, cut along `A`. This drives the inductions below. -/
theorem integral_cut (s : Simple X) (c d : ℝ≥0∞) (hE : MeasurableSet E) (hA : MeasurableSet A) :
    d * m.of E + (add s c A hA).integral m E =
      ((d + c) * m.of (fun x => E x ∧ A x) + s.integral m fun x => E x ∧ A x) +
      (d * m.of (fun x => E x ∧ ¬A x) + s.integral m fun x => E x ∧ ¬A x) := by
  rw [integral, s.additive_integral m hE hA, m.additive hE hA]
  grind

theorem mul_le_add_integral (s : Simple X) (hE : MeasurableSet E) {b d : ℝ≥0∞}
    (h : ∀ x, E x → b ≤ d + s.eval x) : b * m.of E ≤ d * m.of E + s.integral m E := by
  induction s generalizing E d with
  | zero =>
    by_cases hne : ∃ x, E x
    · obtain ⟨x, hx⟩ := hne
      simpa [integral, eval] using mul_le_mul (h x hx) (le_refl (m.of E))
    · simp [show E = fun _ => False from set_ext (by grind), m.of_empty]
  | add s c A hA ih =>
    rw [integral_cut m s c d hE hA, m.additive hE hA, Semiring.left_distrib]
    refine add_le_add (ih (hE.and hA) fun x hx => ?_) (ih (hE.and hA.not) fun x hx => ?_)
    · simpa [eval, hx.2, Semiring.add_assoc, Semiring.add_comm c] using h x hx.1
    · simpa [eval, hx.2] using h x hx.1

end Simple

/-- `f n` increases with `n`, and `K n E` behaves like the integral of `f n` over `E`. -/
structure Measure.Approximates (m : Measure X) (f : Nat → X → ℝ≥0∞)
    (K : Nat → (X → Prop) → ℝ≥0∞) : Prop where
  measurable (n : Nat) : Measurable (f n)
  increasing (x : X) : Increasing (f · x)
  additive (n : Nat) : Additive (K n)
  increasing_on {E : X → Prop} : MeasurableSet E → Increasing (K · E)
  mul_le (n : Nat) {b : ℝ≥0∞} {E : X → Prop} :
    MeasurableSet E → (∀ x, E x → b ≤ f n x) → b * m.of E ≤ K n E

namespace Measure.Approximates
variable {m : Measure X} {f : Nat → X → ℝ≥0∞} {K : Nat → (X → Prop) → ℝ≥0∞}

theorem mul_le_iSup (H : m.Approximates f K) (hE : MeasurableSet E) {d : ℝ≥0∞}
    (h : ∀ x, E x → d ≤ ⨆ n, f n x) : d * m.of E ≤ ⨆ n, K n E := by
  refine mul_le_of_forall_lt fun b hb => ?_
  have habove (n : Nat) := (H.measurable n).gt b
  have hunion : m.of E = m.of fun x => ∃ n, E x ∧ b < f n x := congrArg _ <| set_ext fun x =>
    ⟨fun hx => (lt_iSup_iff.1 (lt_of_lt_of_le hb (h x hx))).imp fun _ => .intro hx,
      fun ⟨_, hx, _⟩ => hx⟩
  rw [hunion, m.of_exists (fun n => hE.and (habove n)) fun n x hx =>
    ⟨hx.1, lt_of_lt_of_le hx.2 (H.increasing x n)⟩]
  refine mul_iSup_le fun n => le_iSup_of_le n ?_
  rw [H.additive n hE (habove n)]
  exact le_trans (H.mul_le n (hE.and (habove n)) fun x hx => le_of_lt hx.2) (le_self_add _ _)

theorem add_integral_le_iSup (H : m.Approximates f K) (s : Simple X) (hE : MeasurableSet E)
    {d : ℝ≥0∞} (h : ∀ x, E x → d + s.eval x ≤ ⨆ n, f n x) :
    d * m.of E + s.integral m E ≤ ⨆ n, K n E := by
  induction s generalizing E d with
  | zero => simpa [Simple.integral] using H.mul_le_iSup hE (by simpa [Simple.eval] using h)
  | add s c A hA ih =>
    rw [Simple.integral_cut m s c d hE hA, iSup_congr fun n => H.additive n hE hA,
      ← iSup_add_iSup (H.increasing_on (hE.and hA)) (H.increasing_on (hE.and hA.not))]
    refine add_le_add (ih (hE.and hA) fun x hx => ?_) (ih (hE.and hA.not) fun x hx => ?_)
    · simpa [Simple.eval, hx.2, Semiring.add_assoc, Semiring.add_comm c] using h x hx.1
    · simpa [Simple.eval, hx.2] using h x hx.1

/-- The heart of monotone convergence: a simple function below the limit of the `f n` has an
integral below the limit of theirs. -/
theorem integral_le_iSup (H : m.Approximates f K) (s : Simple X) (hE : MeasurableSet E)
    (h : ∀ x, s.eval x ≤ ⨆ n, f n x) : s.integral m E ≤ ⨆ n, K n E := by
  simpa using H.add_integral_le_iSup s hE (d := 0) (by simp [h])

end Measure.Approximates

namespace Simple
variable (m : Measure X)

theorem mul_le_integral (s : Simple X) {b : ℝ≥0∞} (hE : MeasurableSet E)
    (h : ∀ x, E x → b ≤ s.eval x) : b * m.of E ≤ s.integral m E := by
  simpa using s.mul_le_add_integral m hE (d := 0) (by simpa using h)

theorem integral_mono {s t : Simple X} (h : ∀ x, s.eval x ≤ t.eval x) (hE : MeasurableSet E) :
    s.integral m E ≤ t.integral m E := by
  have H : m.Approximates (fun _ => t.eval) fun _ => t.integral m :=
    ⟨fun _ => t.measurable_eval, fun _ _ => le_refl _, fun _ => t.additive_integral m,
      fun _ _ => le_refl _, fun _ _ _ => t.mul_le_integral m⟩
  simpa using H.integral_le_iSup s hE (by simpa using h)

theorem approximates {s : Nat → Simple X} (h : ∀ x, Increasing fun n => (s n).eval x) :
    m.Approximates (fun n => (s n).eval) fun n => (s n).integral m where
  measurable n := (s n).measurable_eval
  increasing := h
  additive n := (s n).additive_integral m
  increasing_on hE n := integral_mono m (h · n) hE
  mul_le n _ _ := (s n).mul_le_integral m

end Simple
end Tiltwise
