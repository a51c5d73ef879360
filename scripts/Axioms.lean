import Lean

/-!
Usage: lake env lean --run scripts/Axioms.lean MODULE...

Fails if any declaration in the modules depends on an axiom beyond Lean's standard three. This is
`#print axioms` for all of them at once, visiting each constant only once.
-/

open Lean

def standardAxioms : List Name := [``propext, ``Classical.choice, ``Quot.sound]

/-- Visit everything that `root` depends on, and add it to `seen`. -/
def checkFrom (env : Environment) (seen : NameSet) (root : Name) : IO NameSet := do
  let mut seen := seen
  let mut pending := #[root]
  while let some name := pending.back? do
    pending := pending.pop
    unless seen.contains name do
      seen := seen.insert name
      let some info := env.find? name | throw (.userError s!"{name} is not declared")
      if info matches .axiomInfo _ && !standardAxioms.contains name then
        throw (.userError s!"{root} depends on the axiom {name}")
      pending := pending ++ info.getUsedConstantsAsSet.toArray
  return seen

def main (arguments : List String) : IO Unit := do
  initSearchPath (← findSysroot)
  let modules := arguments.map String.toName
  let env ← importModules (modules.toArray.map fun module => { module }) {}
  let mut seen := {}
  for module in modules do
    let some index := env.getModuleIdx? module | throw (.userError s!"{module} was not built")
    for name in env.header.moduleData[index.toNat]!.constNames do
      seen ← checkFrom env seen name
