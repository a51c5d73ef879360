import Tiltwise.Statements.Examples
import Tiltwise.Statements.Foundation
import Tiltwise.Statements.Replay

/-!
# The main theorems use only Lean's three standard axioms

The build fails if one of these lists changes. `make proofs` checks every other declaration too.
-/

namespace Tiltwise

/-- info: 'Tiltwise.poisson_rejection'
depends on axioms: [propext, Classical.choice, Quot.sound] -/
#guard_msgs (whitespace := lax) in #print axioms poisson_rejection

/-- info: 'Tiltwise.run_shortCircuit'
depends on axioms: [propext, Classical.choice, Quot.sound] -/
#guard_msgs (whitespace := lax) in #print axioms run_shortCircuit

/-- info: 'Tiltwise.prob_charge_lt_calls'
depends on axioms: [propext, Classical.choice, Quot.sound] -/
#guard_msgs (whitespace := lax) in #print axioms prob_charge_lt_calls

/-- info: 'Tiltwise.Levels.output_same_posterior'
depends on axioms: [propext, Classical.choice, Quot.sound] -/
#guard_msgs (whitespace := lax) in #print axioms Levels.output_same_posterior

/-- info: 'Tiltwise.Example.conclusions'
depends on axioms: [propext, Classical.choice, Quot.sound] -/
#guard_msgs (whitespace := lax) in #print axioms Example.conclusions

/-- info: 'Tiltwise.Example.output_levels'
depends on axioms: [propext, Classical.choice, Quot.sound] -/
#guard_msgs (whitespace := lax) in #print axioms Example.output_levels

/-- info: 'Tiltwise.exp_spec'
depends on axioms: [propext, Classical.choice, Quot.sound] -/
#guard_msgs (whitespace := lax) in #print axioms exp_spec

/-- info: 'Tiltwise.exists_law_of_measure'
depends on axioms: [propext, Classical.choice, Quot.sound] -/
#guard_msgs (whitespace := lax) in #print axioms exists_law_of_measure

/-- info: 'Tiltwise.retry_rat_eq_real'
depends on axioms: [propext, Classical.choice, Quot.sound] -/
#guard_msgs (whitespace := lax) in #print axioms retry_rat_eq_real

/-- info: 'Tiltwise.Replay.Recording.replay_eq_real'
depends on axioms: [propext, Classical.choice, Quot.sound] -/
#guard_msgs (whitespace := lax) in #print axioms Replay.Recording.replay_eq_real

end Tiltwise
