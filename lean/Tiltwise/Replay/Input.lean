import Tiltwise.Replay.Line

/-!
# Reading a transcript one line at a time

Memory is bounded by the longest line allowed, whatever the input holds.
-/

namespace Tiltwise.Replay

structure Input where
  stream : IO.FS.Stream
  buffer : ByteArray := .empty
  /-- Where the unread part of the buffer starts. -/
  position : Nat := 0
  /-- The number of the line being checked. -/
  lineNumber : Nat := 0

/-- Reads a transcript, and may refuse it with a message. -/
abbrev ReadM := StateRefT Input (ExceptT String IO)

def refuse {α : Type} (reason : String) : ReadM α := do
  throw s!"line {(← get).lineNumber}: {reason}"

/-- Add more input to the buffer, and say whether there was any. -/
def refill : ReadM Bool := do
  let chunk ← (← get).stream.read (2 ^ 20)
  modify fun input => { input with
    buffer := input.buffer.extract input.position input.buffer.size ++ chunk, position := 0 }
  return !chunk.isEmpty

/-- The next line without its line feed, and whether it had one. -/
def readLine : ReadM (ByteArray × Bool) := do
  modify fun input => { input with lineNumber := input.lineNumber + 1 }
  let mut length := 0
  repeat
    let { buffer, position, .. } ← get
    let stop := Parser.spanEnd (· != 10) buffer (position + length)
    length := stop - position
    if length > maxLineBytes then refuse s!"the line is longer than {maxLineBytes} bytes"
    if stop < buffer.size then
      modify fun input => { input with position := stop + 1 }
      return (buffer.extract position stop, true)
  until !(← refill)
  let rest := (← get).buffer
  modify fun input => { input with position := rest.size }
  return (rest, false)

/-- The last line needs no line feed: a line that is cut short lacks its brace, and can't parse. -/
def parseLine {α : Type} (parser : Parser α) : ReadM α := do
  let (line, complete) ← readLine
  let first := (← get).lineNumber == 1
  match parser.run line with
  | .ok value => return value
  | .error reason =>
    if line.isEmpty then
      refuse (if complete then "the line is blank"
        else if first then "the file is empty" else "the file is cut short: it has no closing line")
    -- A file with no line feed at all is more likely to be something else than to be cut short.
    else if !complete && !first then refuse s!"the file is cut short, or else {reason}"
    else refuse reason

/-- Only blank lines may remain. -/
def expectEndOfFile : ReadM Unit := do
  repeat
    let (line, complete) ← readLine
    unless line.isEmpty do refuse "nothing may follow the closing line"
    unless complete do return

end Tiltwise.Replay
