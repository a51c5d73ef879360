import Tiltwise.Foundation.Real.Cauchy
import Tiltwise.Foundation.Real.Spec

/-!
# A complete ordered field exists

Cauchy sequences of rationals, identified when they have the same limit, form one.
-/

noncomputable section
namespace Tiltwise.Cauchy
open Lean.Grind Std

/-- The limits of Cauchy sequences. -/
def Limit : Type := Quotient Seq.setoid

def lim (a : Seq) : Limit := Quotient.mk _ a

def ofRat (q : Rat) : Limit := lim (.const q)

@[elab_as_elim]
theorem ind {P : Limit → Prop} (h : ∀ a, P (lim a)) : ∀ x, P x := Quotient.ind h

theorem lim_congr {a b : Seq} (h : Eventually fun n => a.val n = b.val n) : lim a = lim b :=
  Quotient.sound ⟨.of_eventually (h.mono (by grind)), .of_eventually (h.mono (by grind))⟩

/-! ## The ring -/

def add : Limit → Limit → Limit :=
  Quotient.lift₂ (fun a b => lim (a.add b)) fun _ _ _ _ h k =>
    Quotient.sound ⟨h.1.add k.1, h.2.add k.2⟩

def mul : Limit → Limit → Limit :=
  Quotient.lift₂ (fun a b => lim (a.mul b)) fun _ _ _ _ h k =>
    Quotient.sound ⟨Seq.mul_le_of_equiv h k, Seq.mul_le_of_equiv h.symm k.symm⟩

def pow (x : Limit) : Nat → Limit
  | 0 => ofRat 1
  | n + 1 => mul (pow x n) x

/-- Proves a ring law for limits from the same law for the terms of the sequences. -/
local macro "termwise" : tactic => `(tactic| (
  repeat (first | (refine ind fun _ => ?_) | intro _)
  refine lim_congr (.of_forall fun _ => ?_)
  simp only [Seq.add, Seq.mul, Seq.const]
  grind))

instance : CommRing Limit where
  add := add
  mul := mul
  neg := mul (ofRat (-1))
  sub a b := add a (mul (ofRat (-1)) b)
  natCast := ⟨fun n => ofRat n⟩
  ofNat n := ⟨ofRat n⟩
  intCast := ⟨fun n => ofRat n⟩
  nsmul := ⟨fun n => mul (ofRat n)⟩
  zsmul := ⟨fun n => mul (ofRat n)⟩
  npow := ⟨pow⟩
  add_zero := by termwise
  add_comm := by termwise
  add_assoc := by termwise
  mul_assoc := by termwise
  mul_comm := by termwise
  mul_one := by termwise
  one_mul := by termwise
  left_distrib := by termwise
  right_distrib := by termwise
  zero_mul := by termwise
  mul_zero := by termwise
  neg_add_cancel := by termwise
  neg_zsmul := by termwise
  ofNat_succ := by termwise
  intCast_neg := by termwise
  pow_zero _ := rfl
  pow_succ _ _ := rfl
  sub_eq_add_neg _ _ := rfl

/-! ## The order -/

instance : LE Limit where
  le := Quotient.lift₂ Seq.Le fun _ _ _ _ h k =>
    propext ⟨fun l => (h.2.trans l).trans k.1, fun l => (h.1.trans l).trans k.2⟩

instance : LT Limit where
  lt a b := ¬b ≤ a

instance : IsLinearOrder Limit where
  le_refl := ind Seq.Le.refl
  le_trans := ind fun _ => ind fun _ => ind fun _ => Seq.Le.trans
  le_antisymm := ind fun _ => ind fun _ h k => Quotient.sound ⟨h, k⟩
  le_total := ind fun a => ind fun b => (Classical.em (a.Le b)).imp id fun h => by
    obtain ⟨δ, _, hgap⟩ := Seq.exists_gap h
    exact Seq.Le.of_eventually (hgap.mono (by grind))

instance : LawfulOrderLT Limit where
  lt_iff a b := ⟨fun h => ⟨(IsLinearPreorder.le_total a b).resolve_right h, h⟩, And.right⟩

theorem ofRat_le_ofRat {p q : Rat} : ofRat p ≤ ofRat q ↔ p ≤ q := by
  refine ⟨fun h => Classical.byContradiction fun _ => ?_,
    fun h => Seq.Le.of_eventually (.of_forall fun _ => h)⟩
  obtain ⟨_, h⟩ := (h ((p - q) / 2) (by grind)).witness
  simp only [Seq.const] at h
  grind

theorem add_le_add_right : ∀ a b c : Limit, a ≤ b → a + c ≤ b + c :=
  ind fun _ => ind fun _ => ind fun c h => Seq.Le.add h (.refl c)

theorem mul_lt_mul_left : ∀ a b c : Limit, a < b → 0 < c → c * a < c * b := by
  refine ind fun a => ind fun b => ind fun c hab hc hle => ?_
  obtain ⟨δ, hδ, hab⟩ := Seq.exists_gap hab
  obtain ⟨ε, hε, hc⟩ := Seq.exists_gap hc
  have := Rat.mul_pos hδ hε
  obtain ⟨n, ⟨hab, hc⟩, hle⟩ := ((hab.and hc).and (hle (δ * ε / 2) (by grind))).witness
  simp only [Seq.const, Seq.mul] at hc hle
  have := @AbsLe.mul δ ε (b.val n - a.val n) (c.val n) (by grind) (by grind)
  grind

instance : OrderedRing Limit where
  add_le_left_iff {a b} c := by
    refine ⟨add_le_add_right a b c, fun h => ?_⟩
    have := add_le_add_right _ _ (-c) h
    rwa [show a + c + -c = a by grind, show b + c + -c = b by grind] at this
  zero_lt_one h := absurd (ofRat_le_ofRat.1 h) (by decide)
  mul_lt_mul_of_pos_left := mul_lt_mul_left _ _ _
  mul_lt_mul_of_pos_right {a b c} hab hc := by
    rw [CommSemiring.mul_comm a, CommSemiring.mul_comm b]
    exact mul_lt_mul_left _ _ _ hab hc

/-! ## The field -/

theorem exists_inv_of_pos : ∀ x : Limit, 0 < x → ∃ y, x * y = 1 := by
  refine ind fun a ha => ?_
  obtain ⟨δ, hδ, hgap⟩ := Seq.exists_gap ha
  have h : Eventually fun n => δ ≤ a.val n := hgap.mono (by simp only [Seq.const]; grind)
  refine ⟨lim (a.inv hδ h), lim_congr (h.mono ?_)⟩
  simp only [Seq.mul, Seq.const, Seq.inv]
  grind

theorem exists_inv (x : Limit) (h : x ≠ 0) : ∃ y, x * y = 1 := by
  by_cases hx : 0 < x
  · exact exists_inv_of_pos x hx
  · obtain ⟨y, _⟩ := exists_inv_of_pos (-x) (by grind)
    exact ⟨-y, by grind⟩

open Classical in
def inv (x : Limit) : Limit := if h : x = 0 then 0 else choose (exists_inv x h)

theorem mul_inv {x : Limit} (h : x ≠ 0) : x * inv x = 1 := by
  rw [inv, dif_neg h]
  exact Classical.choose_spec (exists_inv x h)

theorem inv_zero : inv 0 = 0 := dif_pos rfl

theorem inv_one : inv 1 = 1 := by
  have := @mul_inv 1 (by grind)
  grind

theorem inv_inv (x : Limit) : inv (inv x) = x := by
  have := @mul_inv x
  have := @mul_inv (inv x)
  have := inv_zero
  grind

instance : Field Limit where
  inv := inv
  div a b := a * inv b
  zpow := ⟨fun a i => match i with
    | .ofNat n => a ^ n
    | .negSucc n => inv (a ^ (n + 1))⟩
  div_eq_mul_inv _ _ := rfl
  zero_ne_one := by grind
  inv_zero := inv_zero
  mul_inv_cancel := mul_inv
  zpow_zero _ := rfl
  zpow_succ _ _ := rfl
  zpow_neg _
    | .ofNat 0 => inv_one.symm
    | .ofNat (_ + 1) => rfl
    | .negSucc _ => (inv_inv _).symm

/-! ## Completeness

The least upper bound is the limit of rational upper bounds that are ever closer to failing. -/

theorem exists_nat_ge (q : Rat) : ∃ n : Nat, q ≤ n := by
  have : (q.ceil : Rat) ≤ ((q.ceil.toNat : Int) : Rat) := Rat.intCast_le_intCast.2 (by omega)
  exact ⟨q.ceil.toNat, Rat.le_trans Rat.le_ceil this⟩

theorem exists_rat_bounds : ∀ x : Limit, ∃ p q, ofRat p < x ∧ x ≤ ofRat q := by
  refine ind fun a => ?_
  obtain ⟨M, _, hM⟩ := a.bounded
  refine ⟨-M - 2, M, fun hle => ?_, Seq.Le.of_eventually (hM.mono fun _ h => h.2)⟩
  obtain ⟨n, hn⟩ := (hM.and (hle 1 (by grind))).witness
  simp only [Seq.const] at hn
  grind

/-- The rational `q` is an upper bound of `S`. -/
def Bounds (S : Limit → Prop) (q : Rat) : Prop := ∀ x, S x → x ≤ ofRat q

/-- `q` is an upper bound of `S`, and `q - ε` is not. -/
def Tight (S : Limit → Prop) (ε q : Rat) : Prop := Bounds S q ∧ ¬Bounds S (q - ε)

variable {S : Limit → Prop}

theorem Bounds.gt {p q : Rat} (hp : Bounds S p) (hq : ¬Bounds S q) : q < p :=
  Classical.byContradiction fun _ =>
    hq fun x hx => le_trans (hp x hx) (ofRat_le_ofRat.2 (by grind))

theorem exists_tight (hne : ∃ x, S x) (hbdd : ∃ b, ∀ x, S x → x ≤ b) {ε : Rat} (hε : 0 < ε) :
    ∃ q, Tight S ε q := by
  obtain ⟨x, hx⟩ := hne
  obtain ⟨b, hb⟩ := hbdd
  obtain ⟨p, _, hp, _⟩ := exists_rat_bounds x
  obtain ⟨_, q, _, hq⟩ := exists_rat_bounds b
  refine Classical.byContradiction fun hnone => ?_
  have descend (n : Nat) : Bounds S (q - n * ε) := by
    induction n with
    | zero =>
      rw [show q - (0 : Nat) * ε = q by grind]
      exact fun x hx => le_trans (hb x hx) hq
    | succ n ih =>
      rw [show q - (n + 1 : Nat) * ε = q - n * ε - ε by grind]
      exact Classical.byContradiction fun h => hnone ⟨_, ih, h⟩
  obtain ⟨n, hn⟩ := exists_nat_ge ((q - p) / ε + 1)
  have := (descend n).gt (q := p) fun h => hp (h x hx)
  have := (Rat.div_lt_iff (a := q - p) (c := n) hε).1 (by grind)
  grind

theorem exists_seq_tight (h : ∀ ε, 0 < ε → ∃ q, Tight S ε q) :
    ∃ s : Seq, ∀ ε, 0 < ε → Eventually fun n => Tight S ε (s.val n) := by
  have hpos (n : Nat) : (0 : Rat) < n + 1 := by
    have := @Rat.natCast_nonneg n
    grind
  obtain ⟨f, hf⟩ := Classical.axiomOfChoice fun n : Nat => h (n + 1)⁻¹ (Rat.inv_pos.2 (hpos n))
  have tight (ε : Rat) (hε : 0 < ε) : Eventually fun n => Tight S ε (f n) := by
    obtain ⟨N, hN⟩ := exists_nat_ge (1 / ε)
    refine ⟨N, fun n hn => ⟨(hf n).1, fun hbound => ?_⟩⟩
    have := hbound.gt (hf n).2
    have := Rat.natCast_le_natCast.2 hn
    have := (Rat.div_lt_iff' (a := 1) (c := ε) (hpos n)).2 ((Rat.div_lt_iff hε).1 (by grind))
    rw [Rat.div_def, Rat.one_mul] at this
    grind
  refine ⟨⟨f, fun ε hε => ?_⟩, tight⟩
  obtain ⟨m, hm⟩ := (tight ε hε).witness
  refine ⟨f m, (tight ε hε).mono fun n hn => ?_⟩
  have := hm.1.gt hn.2
  have := hn.1.gt hm.2
  grind

variable {s : Seq}

theorem le_lim_of_tight (hs : ∀ ε, 0 < ε → Eventually fun n => Tight S ε (s.val n)) :
    ∀ x, S x → x ≤ lim s := by
  refine ind fun a ha ε hε => ?_
  have htight := hs (ε / 2) (by grind)
  obtain ⟨m, hm⟩ := htight.witness
  refine (Eventually.and (hm.1 (lim a) ha (ε / 2) (by grind)) htight).mono fun n ⟨hle, hn⟩ => ?_
  have := hn.1.gt hm.2
  simp only [Seq.const] at hle
  grind

theorem lim_le_of_tight (hs : ∀ ε, 0 < ε → Eventually fun n => Tight S ε (s.val n)) :
    ∀ b, (∀ x, S x → x ≤ b) → lim s ≤ b := by
  refine ind fun b hb ε hε => ?_
  obtain ⟨c, hc⟩ := b.cauchy (ε / 4) (by grind)
  have hbound : Bounds S (c + ε / 4) := fun x hx =>
    le_trans (hb x hx) (Seq.Le.of_eventually (hc.mono (by simp only [Seq.const]; grind)))
  refine (hc.and (hs (ε / 2) (by grind))).mono fun n ⟨_, hn⟩ => ?_
  have := hbound.gt hn.2
  grind

/-- The limits of Cauchy sequences are a complete ordered field. -/
def completeOrderedField : CompleteOrderedField where
  carrier := Limit
  exists_isLUB S hne hbdd := by
    obtain ⟨s, hs⟩ := exists_seq_tight fun _ => exists_tight hne hbdd
    exact ⟨lim s, fun b =>
      ⟨fun h x hx => le_trans (le_lim_of_tight hs x hx) h, lim_le_of_tight hs b⟩⟩

end Tiltwise.Cauchy
