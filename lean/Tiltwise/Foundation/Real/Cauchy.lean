/-!
# Cauchy sequences of rationals

Their sum, product and inverse, and their order up to an error that tends to zero.
-/

namespace Tiltwise.Cauchy

/-- `P n` holds for all large `n`. -/
def Eventually (P : Nat → Prop) : Prop := ∃ N, ∀ n, N ≤ n → P n

namespace Eventually
variable {P Q : Nat → Prop}

theorem of_forall (h : ∀ n, P n) : Eventually P := ⟨0, fun n _ => h n⟩

theorem and : Eventually P → Eventually Q → Eventually fun n => P n ∧ Q n
  | ⟨M, hP⟩, ⟨N, hQ⟩ => ⟨M + N, fun n _ => ⟨hP n (by omega), hQ n (by omega)⟩⟩

theorem mono : Eventually P → (∀ n, P n → Q n) → Eventually Q
  | ⟨N, hP⟩, h => ⟨N, fun n hn => h n (hP n hn)⟩

theorem witness : Eventually P → ∃ n, P n
  | ⟨N, hP⟩ => ⟨N, hP N (Nat.le_refl N)⟩

end Eventually

/-- `|a| ≤ ε`. -/
@[grind] def AbsLe (a ε : Rat) : Prop := -ε ≤ a ∧ a ≤ ε

theorem AbsLe.mul {a b c d : Rat} (hac : AbsLe a c) (hbd : AbsLe b d) :
    AbsLe (a * b) (c * d) := by
  have := @Rat.mul_nonneg (c - a) (d - b)
  have := @Rat.mul_nonneg (c + a) (d + b)
  have := @Rat.mul_nonneg (c - a) (d + b)
  have := @Rat.mul_nonneg (c + a) (d - b)
  grind

theorem absLe_inv {a d : Rat} (hd : 0 < d) (h : d ≤ a) : AbsLe a⁻¹ d⁻¹ := by
  have hd' : 0 < d⁻¹ := Rat.inv_pos.2 hd
  have ha' : 0 < a⁻¹ := Rat.inv_pos.2 (by grind)
  have := @Rat.mul_nonneg (a - d) _ (by grind) (Rat.le_of_lt (Rat.mul_pos hd' ha'))
  have : (a - d) * (d⁻¹ * a⁻¹) = d⁻¹ - a⁻¹ := by grind
  grind

theorem exists_mul_eq_half {ε M : Rat} (hε : 0 < ε) (hM : 0 < M) : ∃ δ, 0 < δ ∧ M * δ = ε / 2 :=
  ⟨ε / 2 * M⁻¹, Rat.mul_pos (by grind) (Rat.inv_pos.2 hM), by grind⟩

/-- A sequence that, for each `ε > 0`, ends up within `ε` of some rational. -/
structure Seq where
  val : Nat → Rat
  cauchy (ε : Rat) : 0 < ε → ∃ c, Eventually fun n => AbsLe (val n - c) ε

namespace Seq
variable {a b c d : Seq}

theorem bounded (a : Seq) : ∃ M, 0 < M ∧ Eventually fun n => AbsLe (a.val n) M := by
  obtain ⟨c, h⟩ := a.cauchy 1 (by grind)
  exact ⟨if 0 ≤ c then c + 1 else 1 - c, by grind, h.mono (by grind)⟩

theorem terms_close (a : Seq) {ε : Rat} (hε : 0 < ε) :
    Eventually fun m => Eventually fun n => AbsLe (a.val n - a.val m) ε := by
  obtain ⟨c, h⟩ := a.cauchy (ε / 2) (by grind)
  exact h.mono fun m _ => h.mono (by grind)

/-! ## Arithmetic -/

def const (q : Rat) : Seq where
  val _ := q
  cauchy _ _ := ⟨q, .of_forall (by grind)⟩

def add (a b : Seq) : Seq where
  val n := a.val n + b.val n
  cauchy ε hε := by
    obtain ⟨p, hp⟩ := a.cauchy (ε / 2) (by grind)
    obtain ⟨q, hq⟩ := b.cauchy (ε / 2) (by grind)
    exact ⟨p + q, (hp.and hq).mono (by grind)⟩

def mul (a b : Seq) : Seq where
  val n := a.val n * b.val n
  cauchy ε hε := by
    obtain ⟨M, hM, haM⟩ := a.bounded
    obtain ⟨L, hL, hbL⟩ := b.bounded
    obtain ⟨δ, hδ, _⟩ := exists_mul_eq_half hε hM
    obtain ⟨η, hη, _⟩ := exists_mul_eq_half hε hL
    obtain ⟨m, ⟨ha, hb⟩, hm⟩ := (((a.terms_close hη).and (b.terms_close hδ)).and hbL).witness
    refine ⟨a.val m * b.val m, ((ha.and hb).and haM).mono fun n ⟨⟨ha, hb⟩, hn⟩ => ?_⟩
    have := hn.mul hb
    have := hm.mul ha
    grind

/-- The inverse of a sequence that stays away from zero. -/
def inv (a : Seq) {δ : Rat} (hδ : 0 < δ) (h : Eventually fun n => δ ≤ a.val n) : Seq where
  val n := (a.val n)⁻¹
  cauchy ε hε := by
    have hsmall : 0 < ε * δ * δ := Rat.mul_pos (Rat.mul_pos hε hδ) hδ
    obtain ⟨m, hclose, hm⟩ := ((a.terms_close hsmall).and h).witness
    refine ⟨(a.val m)⁻¹, (hclose.and h).mono fun n ⟨hclose, hn⟩ => ?_⟩
    have key := (hclose.mul (absLe_inv hδ hn)).mul (absLe_inv hδ hm)
    have : a.val n ≠ 0 ∧ a.val m ≠ 0 ∧ δ ≠ 0 := by grind
    rw [show ε * δ * δ * δ⁻¹ * δ⁻¹ = ε by grind,
      show (a.val n - a.val m) * (a.val n)⁻¹ * (a.val m)⁻¹ = (a.val m)⁻¹ - (a.val n)⁻¹ by grind]
      at key
    grind

/-! ## Order -/

/-- The limit of `a` is at most that of `b`. -/
def Le (a b : Seq) : Prop := ∀ ε, 0 < ε → Eventually fun n => a.val n ≤ b.val n + ε

theorem Le.of_eventually (h : Eventually fun n => a.val n ≤ b.val n) : a.Le b :=
  fun _ _ => h.mono (by grind)

theorem Le.refl (a : Seq) : a.Le a := .of_eventually (.of_forall (by grind))

theorem Le.trans (hab : a.Le b) (hbc : b.Le c) : a.Le c := fun ε _ =>
  ((hab (ε / 2) (by grind)).and (hbc (ε / 2) (by grind))).mono (by grind)

theorem Le.add (hab : a.Le b) (hcd : c.Le d) : (a.add c).Le (b.add d) := fun ε _ =>
  ((hab (ε / 2) (by grind)).and (hcd (ε / 2) (by grind))).mono (by simp only [Seq.add]; grind)

theorem exists_gap (h : ¬a.Le b) : ∃ δ, 0 < δ ∧ Eventually fun n => b.val n + δ ≤ a.val n := by
  refine Classical.byContradiction fun hgap => h fun ε hε => ?_
  obtain ⟨p, hp⟩ := a.cauchy (ε / 8) (by grind)
  obtain ⟨q, hq⟩ := b.cauchy (ε / 8) (by grind)
  by_cases hpq : p ≤ q + ε / 2
  · exact (hp.and hq).mono (by grind)
  · exact (hgap ⟨ε / 8, by grind, (hp.and hq).mono (by grind)⟩).elim

/-- Sequences are equivalent when they have the same limit. -/
instance setoid : Setoid Seq where
  r a b := a.Le b ∧ b.Le a
  iseqv := ⟨fun a => ⟨.refl a, .refl a⟩, And.symm, fun h k => ⟨h.1.trans k.1, k.2.trans h.2⟩⟩

theorem close_of_equiv (h : a ≈ b) {ε : Rat} (hε : 0 < ε) :
    Eventually fun n => AbsLe (a.val n - b.val n) ε :=
  ((h.1 ε hε).and (h.2 ε hε)).mono (by grind)

theorem mul_le_of_equiv (hab : a ≈ b) (hcd : c ≈ d) : (a.mul c).Le (b.mul d) := by
  intro ε hε
  obtain ⟨M, hM, haM⟩ := a.bounded
  obtain ⟨L, hL, hdL⟩ := d.bounded
  obtain ⟨δ, hδ, _⟩ := exists_mul_eq_half hε hM
  obtain ⟨η, hη, _⟩ := exists_mul_eq_half hε hL
  refine ((haM.and hdL).and ((close_of_equiv hab hη).and (close_of_equiv hcd hδ))).mono ?_
  intro n ⟨⟨ha, hd⟩, hab, hcd⟩
  have := ha.mul hcd
  have := hd.mul hab
  simp only [mul]
  grind

end Seq
end Tiltwise.Cauchy
