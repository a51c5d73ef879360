import Lake
open Lake DSL

package tiltwise where
  srcDir := "lean"
  leanOptions := #[
    ⟨`autoImplicit, false⟩, -- a mistyped variable is an error, not a new variable
    ⟨`warningAsError, true⟩] -- so an unfinished proof fails the build

/-- The sampler and the proofs. The glob also builds any file that nothing imports. -/
@[default_target]
lean_lib Tiltwise where
  globs := #[.submodules `Tiltwise]

/-- Replays the transcript on standard input. -/
@[default_target]
lean_exe replay where
  root := `Tiltwise.Replay.Main
