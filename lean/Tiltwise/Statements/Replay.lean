import Tiltwise.Proofs.Replay

/-!
# The replay decides as the proved sampler does

Parsing a transcript, and checking its order and totals, is tested and not proved.
-/

namespace Tiltwise
open Real (ofRat)

/-- In any monad, running the sampler over the rationals is running it over the reals on the same
numbers. `Embeds` is defined in `Tiltwise.Embedding`. -/
theorem retry_rat_eq_real {m : Type → Type} [Monad m] [LawfulMonad m] {X A : Type}
    {rat : Sampler m Rat X A} {real : Sampler m ℝ X A} (H : rat.Embeds real) :
    retry (attempt rat.propose rat.judge) = retry (attempt real.propose real.judge) := by
  rw [H.propose, H.judge]

namespace Replay.Recording

/-- The fast path for long attempts never changes the verdict. -/
theorem replay_eq_rerun (r : Recording) : r.replay = r.rerun := by
  unfold replay
  repeat' split
  · rfl
  next h => exact (r.run_coin_of_enclosedCoin r.n r.w (encloses_one scale) h).symm
  · rfl

/-- The sampler over the reals that draws the recorded numbers. -/
noncomputable def realSampler (r : Recording) : Sampler Tape ℝ String Rat where
  estimate _ w := ofRat w
  low _ := ofRat r.low
  high := ofRat r.high
  propose := pure r.x
  poisson _ := pure r.n
  uniform := pure (ofRat r.u)
  noise := Tape.next
  shortCircuit := r.shortCircuit

/-- The verdict that an audit compares with is that of the sampler over the reals. -/
theorem replay_eq_real (r : Recording) : r.replay = (r.realSampler.judge r.x).run' r.w := by
  have H : r.sampler.Embeds r.realSampler := by constructor <;> intros <;> rfl
  rw [replay_eq_rerun, H.judge, rerun]

end Replay.Recording
end Tiltwise
