import Tiltwise.Foundation.Measure.Simple

/-!
# The Lebesgue integral

Every probability measure has an integral that is a `Law.IsProb`. So nothing is lost by defining a
law through its integral.
-/

noncomputable section
namespace Tiltwise.Measure
open Lean.Grind Std ENNReal

variable {X : Type} [MeasurableSpace X] (m : Measure X) {f g : X → ℝ≥0∞} {A : X → Prop}

/-- The integral of `f` is the supremum of the integrals of the simple functions below it. -/
def toLaw : Law X where
  lintegral f := iSup fun s : {s : Simple X // ∀ x, s.eval x ≤ f x} => s.1.integral m fun _ => True

theorem integral_le_lintegral (s : Simple X) (h : ∀ x, s.eval x ≤ f x) :
    s.integral m (fun _ => True) ≤ ∫⁻ x, f x ∂m.toLaw :=
  le_iSup_of_le (ι := Subtype _) ⟨s, h⟩ (le_refl _)

theorem lintegral_mono (h : ∀ x, f x ≤ g x) : ∫⁻ x, f x ∂m.toLaw ≤ ∫⁻ x, g x ∂m.toLaw :=
  iSup_le fun s => m.integral_le_lintegral s.1 fun x => le_trans (s.2 x) (h x)

/-- Any simple functions that rise to `f` give its integral. -/
theorem lintegral_eq_iSup (s : Nat → Simple X) (hmono : ∀ x, Increasing fun n => (s n).eval x)
    (h : ∀ x, (⨆ n, (s n).eval x) = f x) :
    ∫⁻ x, f x ∂m.toLaw = ⨆ n, (s n).integral m fun _ => True := by
  refine le_antisymm (iSup_le fun t => ?_) (iSup_le fun n => ?_)
  · exact (Simple.approximates m hmono).integral_le_iSup t.1 (.const True) fun x => h x ▸ t.2 x
  · exact m.integral_le_lintegral _ fun x => h x ▸ le_iSup_of_le n (le_refl _)

theorem lintegral_indicator (hA : MeasurableSet A) (c : ℝ≥0∞) :
    ∫⁻ x, c * 𝟙[A x] ∂m.toLaw = c * m.of A := by
  simpa [Simple.integral] using
    m.lintegral_eq_iSup (fun _ => .add .zero c A hA) (fun _ _ => le_refl _) (by simp [Simple.eval])

theorem prob_toLaw (hA : MeasurableSet A) : m.toLaw.prob A = m.of A := by
  simpa [Law.prob] using m.lintegral_indicator hA 1

theorem lintegral_add_mul (hf : Measurable f) (hg : Measurable g) (c : ℝ≥0∞) :
    ∫⁻ x, f x + c * g x ∂m.toLaw = ∫⁻ x, f x ∂m.toLaw + c * ∫⁻ x, g x ∂m.toLaw := by
  have hmono {f} (hf : Measurable f) (x : X) : Increasing fun n => (Simple.approx hf n).eval x := by
    simpa only [Simple.eval_approx] using increasing_greedy _
  have hlimit {f} (hf : Measurable f) (x : X) : (⨆ n, (Simple.approx hf n).eval x) = f x := by
    simp [Simple.eval_approx]
  have hint {f} (hf : Measurable f) :=
    (Simple.approximates m (hmono hf)).increasing_on (.const True)
  rw [m.lintegral_eq_iSup _ (hmono hf) (hlimit hf), m.lintegral_eq_iSup _ (hmono hg) (hlimit hg),
    mul_iSup, iSup_add_iSup (hint hf) ((hint hg).const_mul c),
    m.lintegral_eq_iSup fun n => (Simple.approx hf n).addMul c (Simple.approx hg n)]
    <;> simp only [Simple.integral_addMul, Simple.eval_addMul]
  · exact fun x n => add_le_add (hmono hf x n) (mul_le_mul_left c (hmono hg x n))
  · intro x
    rw [← iSup_add_iSup (hmono hf x) ((hmono hg x).const_mul c), ← mul_iSup, hlimit, hlimit]

theorem lintegral_add (hf : Measurable f) (hg : Measurable g) :
    ∫⁻ x, f x + g x ∂m.toLaw = ∫⁻ x, f x ∂m.toLaw + ∫⁻ x, g x ∂m.toLaw := by
  simpa using m.lintegral_add_mul hf hg 1

theorem lintegral_const_mul (c : ℝ≥0∞) (hf : Measurable f) :
    ∫⁻ x, c * f x ∂m.toLaw = c * ∫⁻ x, f x ∂m.toLaw := by
  have hzero : ∫⁻ _, 0 ∂m.toLaw = 0 := by simpa using m.lintegral_indicator (.const True) 0
  simpa [hzero] using m.lintegral_add_mul (.const 0) hf c

variable {F : Nat → X → ℝ≥0∞}

theorem approximates_lintegral (hF : ∀ n, Measurable (F n)) (hmono : ∀ x, Increasing (F · x)) :
    m.Approximates F fun n E => ∫⁻ x, F n x * 𝟙[E x] ∂m.toLaw where
  measurable := hF
  increasing := hmono
  additive n E A hE hA := by
    dsimp only
    rw [← m.lintegral_add ((hF n).mul (hE.and hA).indicator) ((hF n).mul (hE.and hA.not).indicator)]
    exact Law.lintegral_congr fun x => by by_cases h : A x <;> simp [h]
  increasing_on _ n := m.lintegral_mono fun x => mul_le_mul (hmono x n) (le_refl _)
  mul_le n b E hE h := m.lintegral_indicator hE b ▸ m.lintegral_mono fun x => by
    by_cases hx : E x <;> simp [hx, h]

/-- Monotone convergence. -/
theorem lintegral_iSup (hF : ∀ n, Measurable (F n)) (hmono : ∀ x, Increasing (F · x)) :
    ∫⁻ x, ⨆ n, F n x ∂m.toLaw = ⨆ n, ∫⁻ x, F n x ∂m.toLaw := by
  refine le_antisymm (iSup_le fun s => ?_)
    (iSup_le fun n => m.lintegral_mono fun x => le_iSup (F · x) n)
  simpa using (m.approximates_lintegral hF hmono).integral_le_iSup s.1 (.const True) s.2

theorem isProb_toLaw (h : m.of (fun _ => True) = 1) : m.toLaw.IsProb where
  lintegral_one := by simpa [h] using m.lintegral_indicator (.const True) 1
  lintegral_add := m.lintegral_add
  lintegral_const_mul c _ := m.lintegral_const_mul c
  lintegral_iSup := m.lintegral_iSup

end Tiltwise.Measure
