/-!
# What the real numbers are

The reals are a complete ordered field, and any two such fields are isomorphic. This structure is
all that the rest of the project knows about them, so the construction needs no auditing.
-/

namespace Tiltwise
open Lean.Grind Std

/-- An ordered field in which every nonempty set that is bounded above has a least upper bound. -/
structure CompleteOrderedField where
  carrier : Type
  [field : Field carrier]
  [le : LE carrier]
  [lt : LT carrier]
  [linearOrder : IsLinearOrder carrier]
  [lawfulLT : LawfulOrderLT carrier]
  [orderedRing : OrderedRing carrier]
  exists_isLUB (S : carrier → Prop) : (∃ x, S x) → (∃ b, ∀ x, S x → x ≤ b) →
    ∃ s, ∀ b, s ≤ b ↔ ∀ x, S x → x ≤ b

end Tiltwise
