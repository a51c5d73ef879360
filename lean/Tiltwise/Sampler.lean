/-!
# The sampler

Poisson rejection (Chen, Chewi, Daskalakis and Rakhlin, arXiv:2602.01338, Algorithm 1), with
two-sided bounds and a short circuit. It is written once, for any monad `m` and ordered field `K`.
The theorems are about this program with `m` the probability laws and `K` the reals. The replay runs
it with `m` a tape of recorded numbers and `K` the rationals.
-/

namespace Tiltwise

/-- A noisy log-weight `estimate x z`, known to lie between `low x` and `high`. -/
structure Estimator (K X A : Type) where
  estimate : X → A → K
  low : X → K
  high : K

/-- An estimator, and where the random numbers come from. -/
structure Sampler (m : Type → Type) (K X A : Type) extends Estimator K X A where
  propose : m X
  poisson : K → m Nat
  uniform : m K
  noise : m A
  /-- Whether to stop evaluating estimates once the attempt is bound to fail. -/
  shortCircuit : Bool

/-- The decision on one proposal. -/
structure Verdict where
  accepted : Bool
  /-- The Poisson count `N`. -/
  charge : Nat
  /-- How many estimates were evaluated. -/
  calls : Nat

/-- One proposal and the decision on it. -/
structure Attempt (X : Type) extends Verdict where
  proposal : X

/-- The accepted proposal, once there is one, and the totals over the attempts made. -/
structure Run (X : Type) where
  output : Option X := none
  attempts : Nat := 0
  charge : Nat := 0
  calls : Nat := 0

variable {m : Type → Type} {K X A : Type} [Monad m] [Lean.Grind.Field K] [LE K] [DecidableLE K]

/-- The mean of the Poisson count. -/
def Estimator.rate (e : Estimator K X A) (x : X) : K := e.high - e.low x

/-- An estimate, rescaled to `[0, 1]`. -/
def Estimator.factor (e : Estimator K X A) (x : X) (z : A) : K :=
  (e.estimate x z - e.low x) / e.rate x

/-- Multiply `product` by the `left` factors that remain of `n`, and accept if it is at least `u`.
Factors are at most 1, so a product that has fallen below `u` stays there. -/
@[specialize]
def Sampler.coin (s : Sampler m K X A) (x : X) (u : K) (n : Nat) :
    (left : Nat) → (product : K) → m Verdict
  | 0, product => pure { accepted := u ≤ product, charge := n, calls := n }
  | left + 1, product =>
    if s.shortCircuit ∧ ¬u ≤ product then
      pure { accepted := false, charge := n, calls := n - (left + 1) }
    else do
      let z ← s.noise
      s.coin x u n left (product * s.factor x z)

/-- Decide on the proposal `x`. -/
@[specialize]
def Sampler.judge (s : Sampler m K X A) (x : X) : m Verdict := do
  let n ← s.poisson (s.rate x)
  let u ← s.uniform
  s.coin x u n n 1

/-- Make a proposal and decide on it. -/
@[specialize]
def attempt (propose : m X) (judge : X → m Verdict) : m (Attempt X) := do
  let x ← propose
  let verdict ← judge x
  pure { verdict with proposal := x }

/-- Count one more attempt. -/
def Run.add (run : Run X) (a : Attempt X) : Run X where
  output := if a.accepted then some a.proposal else none
  attempts := run.attempts + 1
  charge := run.charge + a.charge
  calls := run.calls + a.calls

/-- Repeat an attempt until one is accepted, at most `limit` times. -/
@[specialize]
def retry (once : m (Attempt X)) : (limit : Nat) → Run X → m (Run X)
  | 0, run => pure run
  | limit + 1, run => do
    let a ← once
    if a.accepted then pure (run.add a) else retry once limit (run.add a)

end Tiltwise
