import Tiltwise.Embedding
import Tiltwise.Replay.Tape

/-!
# The replay runs the proved program

The embedding of the rationals in the reals preserves every operation that the sampler uses, and an
enclosure that settles a comparison settles it correctly.
-/

namespace Tiltwise
open Real (ofRat)

variable {m : Type → Type} {X A : Type}

namespace Sampler.Embeds
variable [Monad m] {rat : Sampler m Rat X A} {real : Sampler m ℝ X A} (H : rat.Embeds real)
include H

theorem rate (x : X) : real.rate x = ofRat (rat.rate x) := by
  simp only [Estimator.rate, H.high, H.low, Real.ofRat_sub]

theorem factor (x : X) (z : A) : real.factor x z = ofRat (rat.factor x z) := by
  simp only [Estimator.factor, H.rate, H.estimate, H.low, Real.ofRat_sub, Real.ofRat_div]

theorem coin (x : X) (u : Rat) (n left : Nat) (t : Rat) :
    real.coin x (ofRat u) n left (ofRat t) = rat.coin x u n left t := by
  induction left generalizing t with
  | zero => simp only [Sampler.coin, Real.ofRat_le_ofRat]
  | succ left ih =>
    simp only [Sampler.coin, Real.ofRat_le_ofRat, H.shortCircuit, H.noise, H.factor,
      ← Real.ofRat_mul, ih]

theorem judge [LawfulMonad m] : real.judge = rat.judge := funext fun x => by
  simp only [Sampler.judge, H.rate, H.poisson, H.uniform, bind_map_left, ← Real.ofRat_one, H.coin]

end Sampler.Embeds

namespace Replay.Recording

/-- `floor ≤ t ≤ floor + slack`. -/
def Encloses (floor : Int) (slack : Nat) (t : Rat) : Prop := floor ≤ t ∧ t ≤ floor + (slack : Rat)

variable {floor : Int} {slack : Nat} {t u : Rat}

theorem encloses_one (n : Nat) : Encloses n 0 (1 * n) := by
  simp only [Encloses, Rat.intCast_natCast]
  grind

theorem Encloses.mul (h : Encloses floor slack t) {f : Rat} (h0 : 0 ≤ f) (h1 : f ≤ 1) :
    Encloses (floor * f).floor (slack + 1) (t * f) := by
  obtain ⟨hlow, hhigh⟩ := h
  have := Rat.floor_le (floor * f)
  have := Rat.lt_floor_add_one (floor * f)
  have := @Rat.mul_nonneg (t - floor) f (by grind) h0
  have := @Rat.mul_nonneg (t - floor) (1 - f) (by grind) (by grind)
  simp only [Encloses, Rat.natCast_add, Rat.intCast_add] at *
  grind

theorem Encloses.clears (h : Encloses floor slack (t * scale)) {b : Bool}
    (hb : clears? (u * scale) floor slack = some b) : decide (u ≤ t) = b := by
  have hscale : (0 : Rat) < scale := Rat.natCast_pos.2 (by decide +kernel)
  have hiff := Lean.Grind.Field.IsOrdered.mul_le_mul_iff_of_pos_right (a := u) (b := t) hscale
  simp only [clears?, Encloses, Rat.intCast_add, Rat.intCast_natCast] at h hb
  generalize u * scale = bar, t * scale = product at *
  grind

theorem run_coin_of_enclosedCoin (r : Recording) {result : Option Verdict} (left : Nat)
    (tape : List Rat) (h : Encloses floor slack (t * scale))
    (hresult : r.enclosedCoin (r.u * scale) left floor slack tape = some result) :
    (r.sampler.coin r.x r.u r.n left t).run' tape = result := by
  induction left generalizing floor slack t tape with
  | zero =>
    obtain ⟨b, hb, rfl⟩ := Option.map_eq_some_iff.1 hresult
    simp [Sampler.coin, h.clears hb]
  | succ left ih =>
    have hstop {b : Bool}
        (hb : (if r.shortCircuit then clears? (r.u * scale) floor slack else some true) = some b) :
        (r.sampler.shortCircuit ∧ ¬r.u ≤ t) ↔ b = false := by
      have := @h.clears _ _ _ r.u
      grind [sampler]
    rw [enclosedCoin.eq_def] at hresult
    dsimp only at hresult
    rw [Sampler.coin]
    split at hresult
    next => cases hresult
    next hb =>
      rw [if_pos ((hstop hb).2 rfl)]
      exact Option.some.inj hresult
    next hb =>
      rw [if_neg (by simp [hstop hb])]
      exact Option.some.inj hresult
    next w rest hb =>
      rw [if_neg (by simp [hstop hb])]
      obtain ⟨hfactor, hresult⟩ := Option.ite_none_right_eq_some.1 hresult
      have hnext := h.mul hfactor.1 hfactor.2
      rw [Rat.mul_assoc, Rat.mul_comm scale, ← Rat.mul_assoc] at hnext
      exact ih rest hnext hresult

end Replay.Recording
end Tiltwise
