import Tiltwise.Foundation.Real.Basic
import Tiltwise.Sampler

/-!
# A sampler over the rationals, as one over the reals
-/

namespace Tiltwise
open Real (ofRat)

variable {m : Type → Type} {X A : Type}

/-- `real` is the sampler `rat`, with its numbers regarded as reals. -/
structure Sampler.Embeds [Monad m] (rat : Sampler m Rat X A) (real : Sampler m ℝ X A) : Prop where
  estimate (x : X) (z : A) : real.estimate x z = ofRat (rat.estimate x z)
  low (x : X) : real.low x = ofRat (rat.low x)
  high : real.high = ofRat rat.high
  propose : real.propose = rat.propose
  poisson (r : Rat) : real.poisson (ofRat r) = rat.poisson r
  uniform : real.uniform = ofRat <$> rat.uniform
  noise : real.noise = rat.noise
  shortCircuit : real.shortCircuit = rat.shortCircuit

end Tiltwise
