import Tiltwise.Foundation.ENNReal.Basic

/-!
# Measurable spaces

The textbook definitions. A set is a predicate `X → Prop`.
-/

namespace Tiltwise

/-- A σ-algebra on `X`. -/
class MeasurableSpace (X : Type) where
  Mem : (X → Prop) → Prop
  empty : Mem fun _ => False
  compl {A : X → Prop} : Mem A → Mem fun x => ¬A x
  iUnion {A : Nat → X → Prop} : (∀ n, Mem (A n)) → Mem fun x => ∃ n, A n x

variable {X Y : Type}

/-- `A` belongs to the σ-algebra. -/
def MeasurableSet [MeasurableSpace X] (A : X → Prop) : Prop := MeasurableSpace.Mem A

/-- The preimage of every measurable set is measurable. -/
def Measurable [MeasurableSpace X] [MeasurableSpace Y] (f : X → Y) : Prop :=
  ∀ B : Y → Prop, MeasurableSet B → MeasurableSet fun x => B (f x)

/-- The sets that can be built from those in `C` by complements and countable unions. -/
inductive Generated (C : (X → Prop) → Prop) : (X → Prop) → Prop
  | basic {A} : C A → Generated C A
  | empty : Generated C fun _ => False
  | compl {A} : Generated C A → Generated C fun x => ¬A x
  | iUnion {A : Nat → X → Prop} : (∀ n, Generated C (A n)) → Generated C fun x => ∃ n, A n x

/-- The smallest σ-algebra that contains `C`. -/
@[instance_reducible]
def MeasurableSpace.generate (C : (X → Prop) → Prop) : MeasurableSpace X :=
  ⟨Generated C, .empty, .compl, .iUnion⟩

/-- The points above some `t`. -/
def IsRay [LT X] (A : X → Prop) : Prop := ∃ t, A = (t < ·)

/-- A product of two measurable sets. -/
def IsRectangle [MeasurableSpace X] [MeasurableSpace Y] (C : X × Y → Prop) : Prop :=
  ∃ A B, MeasurableSet A ∧ MeasurableSet B ∧ C = fun p => A p.1 ∧ B p.2

/-- A measurable condition on each of the first `n` terms of a sequence, for some `n`. -/
def IsBox [MeasurableSpace X] (C : (Nat → X) → Prop) : Prop :=
  ∃ (n : Nat) (A : Nat → X → Prop), (∀ i, MeasurableSet (A i)) ∧ C = fun ω => ∀ i < n, A i (ω i)

/-- Every set of natural numbers is measurable. -/
instance : MeasurableSpace Nat := .generate fun _ => True

/-- The Borel sets. -/
instance : MeasurableSpace ℝ := .generate IsRay

instance : MeasurableSpace ℝ≥0∞ := .generate IsRay

instance [MeasurableSpace X] [MeasurableSpace Y] : MeasurableSpace (X × Y) := .generate IsRectangle

instance [MeasurableSpace X] : MeasurableSpace (Nat → X) := .generate IsBox

end Tiltwise
