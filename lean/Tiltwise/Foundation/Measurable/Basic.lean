import Tiltwise.Foundation.Measurable.Defs

/-!
# Building measurable sets and functions
-/

namespace Tiltwise

variable {X Y Z : Type}

theorem set_ext {A B : X → Prop} (h : ∀ x, A x ↔ B x) : A = B := funext fun x => propext (h x)

/-- The sequence `a, ω 0, ω 1, …`. -/
def cons (a : X) (ω : Nat → X) : Nat → X
  | 0 => a
  | n + 1 => ω n

@[simp] theorem cons_zero (a : X) (ω : Nat → X) : cons a ω 0 = a := rfl

@[simp] theorem cons_succ (a : X) (ω : Nat → X) (n : Nat) : cons a ω (n + 1) = ω n := rfl

variable [MeasurableSpace X] [MeasurableSpace Y] [MeasurableSpace Z]

namespace MeasurableSet
variable {A B : X → Prop} {F : Nat → X → Prop}

theorem congr (hA : MeasurableSet A) (h : ∀ x, A x ↔ B x) : MeasurableSet B := set_ext h ▸ hA

theorem not (hA : MeasurableSet A) : MeasurableSet fun x => ¬A x := MeasurableSpace.compl hA

theorem iUnion (h : ∀ n, MeasurableSet (F n)) : MeasurableSet fun x => ∃ n, F n x :=
  MeasurableSpace.iUnion h

theorem iInter (h : ∀ n, MeasurableSet (F n)) : MeasurableSet fun x => ∀ n, F n x :=
  (iUnion fun n => (h n).not).not.congr (by simp)

theorem const (p : Prop) : MeasurableSet fun _ : X => p := by
  have hempty : MeasurableSet fun _ : X => False := MeasurableSpace.empty
  by_cases h : p
  · exact hempty.not.congr (by simp [h])
  · exact hempty.congr (by simp [h])

theorem and (hA : MeasurableSet A) (hB : MeasurableSet B) : MeasurableSet fun x => A x ∧ B x :=
  (iInter (F := cons A fun _ => B) fun | 0 => hA | _ + 1 => hB).congr fun _ =>
    ⟨fun h => ⟨h 0, h 1⟩, fun h => fun | 0 => h.1 | _ + 1 => h.2⟩

theorem or (hA : MeasurableSet A) (hB : MeasurableSet B) : MeasurableSet fun x => A x ∨ B x :=
  (hA.not.and hB.not).not.congr (by grind)

theorem forall_lt (h : ∀ i, MeasurableSet (F i)) (n : Nat) :
    MeasurableSet fun x => ∀ i < n, F i x :=
  iInter fun i => ((const (i < n)).not.or (h i)).congr (by grind)

theorem rectangle {B : Y → Prop} (hA : MeasurableSet A) (hB : MeasurableSet B) :
    MeasurableSet fun p : X × Y => A p.1 ∧ B p.2 :=
  Generated.basic ⟨A, B, hA, hB, rfl⟩

end MeasurableSet

/-- To check that a function is measurable, check the preimages of a generating family. -/
theorem Generated.preimage {T : Type} {C : (T → Prop) → Prop} {f : X → T}
    (h : ∀ B, C B → MeasurableSet fun x => B (f x)) (B : T → Prop) (hB : Generated C B) :
    MeasurableSet fun x => B (f x) := by
  induction hB with
  | basic hB => exact h _ hB
  | empty => exact .const _
  | compl _ ih => exact ih.not
  | iUnion _ ih => exact .iUnion ih

namespace Measurable

theorem congr {f g : X → Y} (hf : Measurable f) (h : ∀ x, f x = g x) : Measurable g :=
  funext h ▸ hf

theorem id : Measurable fun x : X => x := fun _ h => h

theorem const (y : Y) : Measurable fun _ : X => y := fun _ _ => .const _

theorem comp {g : Y → Z} {f : X → Y} (hg : Measurable g) (hf : Measurable f) :
    Measurable fun x => g (f x) :=
  fun B hB => hf _ (hg B hB)

/-- A function that agrees with `f` on a measurable set, and with `g` off it. -/
theorem piecewise {A : X → Prop} {f g h : X → Y} (hA : MeasurableSet A) (hf : Measurable f)
    (hg : Measurable g) (hon : ∀ x, A x → h x = f x) (hoff : ∀ x, ¬A x → h x = g x) :
    Measurable h := fun B hB =>
  ((hA.and (hf B hB)).or (hA.not.and (hg B hB))).congr fun x => by
    by_cases hx : A x <;> simp [hx, hon, hoff]

theorem ite {A : X → Prop} [DecidablePred A] {f g : X → Y} (hA : MeasurableSet A)
    (hf : Measurable f) (hg : Measurable g) : Measurable fun x => if A x then f x else g x :=
  piecewise hA hf hg (fun _ h => if_pos h) fun _ h => if_neg h

theorem of_decide {A : X → Prop} [DecidablePred A] (hA : MeasurableSet A) (g : Bool → Y) :
    Measurable fun x => g (decide (A x)) :=
  (ite hA (const (g true)) (const (g false))).congr fun x => by split <;> simp [*]

/-- Choosing among countably many measurable functions in a measurable way. -/
theorem select {f : Nat → X → Y} {k : X → Nat} (hf : ∀ n, Measurable (f n)) (hk : Measurable k) :
    Measurable fun x => f (k x) x := fun B hB =>
  (MeasurableSet.iUnion fun n => (hk (· = n) (Generated.basic trivial)).and (hf n B hB)).congr
    (by simp)

theorem of_nat (f : Nat → Y) : Measurable f := fun _ _ => Generated.basic trivial

/-! ## Pairs -/

theorem fst : Measurable fun p : X × Y => p.1 := fun _ hA =>
  (hA.rectangle (.const (X := Y) True)).congr (by simp)

theorem snd : Measurable fun p : X × Y => p.2 := fun _ hB =>
  ((MeasurableSet.const (X := X) True).rectangle hB).congr (by simp)

theorem prodMk {f : X → Y} {g : X → Z} (hf : Measurable f) (hg : Measurable g) :
    Measurable fun x => (f x, g x) :=
  Generated.preimage fun _ ⟨_, _, hA, hB, h⟩ => h ▸ (hf _ hA).and (hg _ hB)

theorem fix_left {f : X × Y → Z} (hf : Measurable f) (x : X) : Measurable fun y => f (x, y) :=
  hf.comp ((const x).prodMk id)

theorem swap {f : X × Y → Z} (hf : Measurable f) : Measurable fun p : Y × X => f (p.2, p.1) :=
  hf.comp (snd.prodMk fst)

/-! ## Sequences -/

theorem eval (n : Nat) : Measurable fun ω : Nat → X => ω n := fun A hA =>
  Generated.basic ⟨n + 1, fun i x => i ≠ n ∨ A x, fun _ => (MeasurableSet.const _).or hA,
    set_ext fun ω => ⟨by grind, fun h => (h n (by omega)).resolve_left (by simp)⟩⟩

theorem of_eval {f : X → Nat → Y} (h : ∀ n, Measurable fun x => f x n) : Measurable f :=
  Generated.preimage fun _ ⟨n, _, hA, hC⟩ => hC ▸ .forall_lt (fun i => h i _ (hA i)) n

theorem cons : Measurable fun p : X × (Nat → X) => cons p.1 p.2 :=
  of_eval fun
    | 0 => fst
    | n + 1 => (eval n).comp snd

end Measurable
end Tiltwise
