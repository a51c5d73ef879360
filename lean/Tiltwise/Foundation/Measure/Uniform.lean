import Tiltwise.Foundation.Measure.Outer

/-!
# The uniform law exists

Lebesgue measure is the largest outer measure that gives no interval more than its length. To show
that an interval gets no less, we exhibit one outer measure that gives it its full length.
-/

noncomputable section
namespace Tiltwise
open Lean.Grind Std ENNReal

namespace Lebesgue
variable {A : ℝ → Prop} {a b t : ℝ}

/-- Lebesgue outer measure. -/
def volume : (ℝ → Prop) → ℝ≥0∞ :=
  largestOuter (fun (i : ℝ × ℝ) x => i.1 ≤ x ∧ x ≤ i.2) fun i => ofReal (i.2 - i.1)

theorem isOuter_volume : IsOuter volume := isOuter_largestOuter

theorem volume_le (a b : ℝ) (h : ∀ x, A x → a ≤ x ∧ x ≤ b) : volume A ≤ ofReal (b - a) :=
  largestOuter_le (a, b) h

theorem splits_ray (t : ℝ) : Splits volume (t < ·) := by
  refine splits_largestOuter fun (a, b) => ?_
  show volume (fun x => (a ≤ x ∧ x ≤ b) ∧ t < x) + volume (fun x => (a ≤ x ∧ x ≤ b) ∧ ¬t < x) ≤
    ofReal (b - a)
  by_cases ha : t < a
  · rw [isOuter_volume.null (A := fun x => _ ∧ ¬t < x) (by grind), Semiring.add_zero]
    exact volume_le a b (by grind)
  by_cases hb : b ≤ t
  · rw [isOuter_volume.null (A := fun x => _ ∧ t < x) (by grind), zero_add]
    exact volume_le a b (by grind)
  rw [show b - a = b - t + (t - a) by grind, ofReal_add (by grind) (by grind)]
  exact add_le_add (volume_le t b (by grind)) (volume_le a t (by grind))

theorem splits_volume (A : ℝ → Prop) (hA : MeasurableSet A) : Splits volume A :=
  isOuter_volume.splits_of_dynkin (fun _ ⟨t, h⟩ => h ▸ splits_ray t)
    (Generated.dynkin isPiSystem_isRay hA)

/-! ## An interval has at least its length -/

/-- `F` has slope at least one near `x`. -/
def SteepAt (F : ℝ → ℝ≥0∞) (x : ℝ) : Prop :=
  ∃ δ, 0 < δ ∧ ∀ y z, x - δ ≤ y → y ≤ z → z ≤ x + δ → F y + ofReal (z - y) ≤ F z

/-- Some increasing function, bounded by `c`, is steep at every point of `A`. -/
def Climbs (A : ℝ → Prop) (c : ℝ≥0∞) : Prop :=
  ∃ F : ℝ → ℝ≥0∞, (∀ y, F y ≤ c) ∧ (∀ y z, y ≤ z → F y ≤ F z) ∧ ∀ x, A x → SteepAt F x

theorem SteepAt.tsum {F : Nat → ℝ → ℝ≥0∞} {n : Nat} {x : ℝ} (hn : SteepAt (F n) x)
    (hmono : ∀ i y z, y ≤ z → F i y ≤ F i z) : SteepAt (fun y => ∑' i, F i y) x := by
  obtain ⟨δ, hδ, hsteep⟩ := hn
  refine ⟨δ, hδ, fun y z hy hyz hz => ?_⟩
  have hsingle : ofReal (z - y) = ∑' i, ofReal (z - y) * 𝟙[i = n] := by
    rw [tsum_eq_single n (by simp +contextual)]
    simp
  rw [hsingle, ← tsum_add]
  refine tsum_le_tsum fun i => ?_
  by_cases hi : i = n
  · simpa [hi] using hsteep y z hy hyz hz
  · simpa [hi] using hmono i y z hyz

theorem isOuter_climb : IsOuter fun A => sInf (Climbs A) := by
  refine isOuter_sInf ⟨fun _ => 0, by simp, by simp, by simp⟩
    (fun A => ⟨fun _ => top, by simp, by simp, fun _ _ => ⟨1, by grind, by simp⟩⟩)
    fun A B c hcover hB => ?_
  obtain ⟨F, hF⟩ := Classical.axiomOfChoice hB
  refine ⟨fun y => ∑' n, F n y, fun y => tsum_le_tsum fun n => (hF n).1 y,
    fun y z h => tsum_le_tsum fun n => (hF n).2.1 y z h, fun x hx => ?_⟩
  obtain ⟨n, hn⟩ := hcover x hx
  exact ((hF n).2.2 x hn).tsum fun i => (hF i).2.1

theorem climb_interval_le (a b : ℝ) : sInf (Climbs fun x => a ≤ x ∧ x ≤ b) ≤ ofReal (b - a) := by
  by_cases hab : b < a
  · exact isOuter_climb.null (A := fun x => a ≤ x ∧ x ≤ b) (by grind) ▸ zero_le _
  refine le_of_forall_pos_le_add fun ε hε => sInf_le ?_
  rw [← ofReal_add (by grind) (by grind)]
  -- A ramp from `a - ε / 2` to `b + ε / 2`.
  refine ⟨fun y => ofReal ((if y ≤ b + ε / 2 then y else b + ε / 2) - (a - ε / 2)),
    fun _ => ofReal_le_ofReal (by grind), fun _ _ _ => ofReal_le_ofReal (by grind),
    fun x hx => ⟨ε / 2, by grind, fun y z _ _ _ => ?_⟩⟩
  dsimp only
  rw [← ofReal_add (by grind) (by grind)]
  exact ofReal_le_ofReal (by grind)

/-- Induction along `[0, t]`: a property that holds at 0, and that spreads to the right across a
neighbourhood of each point, holds at `t`. -/
theorem interval_induction {P : ℝ → Prop} (ht : 0 ≤ t) (zero : P 0)
    (spread : ∀ x, 0 ≤ x → x ≤ t →
      ∃ δ, 0 < δ ∧ ∀ y z, 0 ≤ y → x - δ ≤ y → y ≤ z → z ≤ x + δ → P y → P z) : P t := by
  obtain ⟨s, hs⟩ := Real.exists_isLUB (fun x => 0 ≤ x ∧ x ≤ t ∧ P x) ⟨0, le_refl _, ht, zero⟩
    ⟨t, fun _ h => h.2.1⟩
  have hupper := (hs s).1 (le_refl s)
  obtain ⟨δ, hδ, hspread⟩ :=
    spread s (hupper 0 ⟨le_refl _, ht, zero⟩) ((hs t).2 fun _ h => h.2.1)
  obtain ⟨y, hy, hnear⟩ : ∃ y, (0 ≤ y ∧ y ≤ t ∧ P y) ∧ ¬y ≤ s - δ := by
    simpa only [hs, Classical.not_forall, _root_.exists_prop] using show ¬s ≤ s - δ by grind
  have hys := hupper y hy
  have hreach (z : ℝ) (hyz : y ≤ z) (hz : z ≤ s + δ) : P z :=
    hspread y z hy.1 (le_of_lt (Std.not_le.1 hnear)) hyz hz hy.2.2
  have hbeyond := hupper (s + δ)
  have := hreach (s + δ)
  have := hreach t
  clear hs hupper hspread hreach spread
  grind

theorem le_of_climbs (ht : 0 ≤ t) (c : ℝ≥0∞) (h : Climbs (fun x => 0 ≤ x ∧ x ≤ t) c) :
    ofReal t ≤ c := by
  obtain ⟨F, hc, -, hsteep⟩ := h
  refine le_trans (interval_induction (P := fun x => ofReal x ≤ F x) ht (by simp) ?_) (hc t)
  refine fun x h0 hx => (hsteep x ⟨h0, hx⟩).imp fun δ ⟨hδ, hslope⟩ => ⟨hδ, ?_⟩
  intro y z hy hleft hyz hright hFy
  have := le_trans (add_le_add hFy (le_refl _)) (hslope y z hleft hyz hright)
  rwa [← ofReal_add hy (OrderedAdd.sub_nonneg_iff.2 hyz), show y + (z - y) = z by grind] at this

theorem volume_interval (ht : 0 ≤ t) : volume (fun x => 0 ≤ x ∧ x ≤ t) = ofReal t :=
  le_antisymm (le_trans (volume_le 0 t fun _ => id) (ofReal_le_ofReal (by grind))) <|
    le_trans (le_sInf (le_of_climbs ht))
      (isOuter_climb.le_largestOuter (fun i : ℝ × ℝ => climb_interval_le i.1 i.2) _)

end Lebesgue

open Lebesgue in
theorem Law.uniform_spec : Law.uniform.IsUniform := by
  let m := isOuter_volume.toMeasure splits_volume fun x => 0 ≤ x ∧ x ≤ 1
  have hmass : m.of (fun _ => True) = 1 := by
    simpa [m, IsOuter.toMeasure] using volume_interval (t := 1) (by grind)
  refine Classical.epsilon_spec ⟨m.toLaw, m.isProb_toLaw hmass, fun {t} h0 h1 => ?_⟩
  rw [m.prob_toLaw (Real.measurableSet_le t), ← volume_interval h0]
  exact congrArg volume (set_ext (by grind))

theorem Law.isProb_uniform : Law.uniform.IsProb := Law.uniform_spec.toIsProb

end Tiltwise
