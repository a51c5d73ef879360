/-!
# Parsing the values in a transcript

A transcript has one spelling (docs/transcripts.md), so a scanner over the bytes of a line is
enough. Every number is checked against its limit before anything is computed from it.
-/

namespace Tiltwise.Replay

/-- Reads one line; the state is the position in it. -/
abbrev Parser := ReaderT ByteArray (EStateM String Nat)

namespace Parser

def run {α : Type} (p : Parser α) (line : ByteArray) : Except String α :=
  match p line 0 with
  | .ok value _ => .ok value
  | .error message _ => .error message

/-- The byte at position `i`, with a line feed standing for the end of the line. -/
@[inline] def byteAt (line : ByteArray) (i : Nat) : UInt8 :=
  if h : i < line.size then line[i] else 10

def describe (byte : UInt8) : String :=
  if byte == 10 then "the end of the line"
  else if byte == 13 then "a carriage return (were the line endings converted?)"
  else if byte == 32 then "a space (was the file reformatted?)"
  else if 32 < byte && byte < 127 then s!"'{Char.ofNat byte.toNat}'"
  else "a byte that is not printable ASCII (a byte-order mark, UTF-16 or compression?)"

def expected {α : Type} (what : String) : Parser α := fun line i =>
  .error s!"expected {what} at column {i + 1}, found {describe (byteAt line i)}" i

/-- How many bytes of `text`, counting from its byte `k`, stand at position `i`. -/
def matchLength (text : @& String) (line : @& ByteArray) (i k : Nat) : Nat :=
  if h : k < text.utf8ByteSize then
    if byteAt line (i + k) == text.getUTF8Byte ⟨k⟩ h then matchLength text line i (k + 1) else k
  else k
termination_by text.utf8ByteSize - k

/-- Skip `text` if it comes next. -/
def skip? (text : String) : Parser Bool := fun line i =>
  let k := matchLength text line i 0
  if k == text.utf8ByteSize then .ok true (i + k) else .ok false i

def skip (text : String) : Parser Unit := fun line i =>
  let k := matchLength text line i 0
  if k == text.utf8ByteSize then .ok () (i + k) else expected text line (i + k)

/-- Whether `text` stands anywhere in the line. -/
def holds (text : String) : Parser Bool := fun line i =>
  .ok (Nat.any line.size fun j _ => matchLength text line j 0 == text.utf8ByteSize) i

/-- If `name` is a key of this line, though it was not found in its place, say so. -/
def refuseIfMoved (name : String) : Parser Unit := do
  if (← holds s!"\{\"{name}\":") || (← holds s!",\"{name}\":") then
    throw s!"the key \"{name}\" is out of order (were the keys sorted, or others added?)"

/-- Skip `text`, which is a comma, a quoted key and a colon. -/
def key (text : String) : Parser Unit := do
  unless ← skip? text do
    if matchLength ",\"" (← read) (← get) 0 == 2 then -- another key stands here
      refuseIfMoved (String.ofList (text.toList.filter fun c => c.isAlpha || c == '_'))
    skip text

/-- The first position from `i` on whose byte fails `test`. -/
@[specialize] def spanEnd (test : UInt8 → Bool) (line : ByteArray) (i : Nat) : Nat :=
  if h : i < line.size then if test line[i] then spanEnd test line (i + 1) else i else i
termination_by line.size - i

@[inline] def between (low high : Char) (byte : UInt8) : Bool :=
  low.toUInt8 ≤ byte && byte ≤ high.toUInt8

/-- The value of the `length` digits at position `i`, after the digits worth `value`. -/
def digitsValue (base : UInt64) (line : ByteArray) (i : Nat) (value : UInt64) : Nat → UInt64
  | 0 => value
  | length + 1 =>
    let byte := byteAt line i
    let digit := if between '0' '9' byte then byte - '0'.toUInt8 else byte - 'a'.toUInt8 + 10
    digitsValue base line (i + 1) (value * base + digit.toUInt64) length

/-- An integer from 0 to 2⁶³ - 1, with no leading zero. -/
def count : Parser Nat := fun line i =>
  let length := spanEnd (between '0' '9') line i - i
  if length == 0 then expected "a count" line i
  else if length > 1 && byteAt line i == '0'.toUInt8 then
    .error s!"the number at column {i + 1} has a leading zero" i
  else
    -- Nineteen digits fit in 64 bits.
    let value := digitsValue 10 line i 0 (min length 19)
    if length > 19 || value >>> 63 != 0 then .error s!"the number at column {i + 1} is too large" i
    else .ok value.toNat (i + length)

def flag : Parser Bool := do
  if ← skip? "true" then return true
  if ← skip? "false" then return false
  expected "true or false"

def nullable {α : Type} (p : Parser α) : Parser (Option α) := do
  if ← skip? "null" then return none else some <$> p

def isLabelByte (byte : UInt8) : Bool :=
  between 'a' 'z' byte || between '0' ':' byte || between '-' '.' byte ||
    byte == '+'.toUInt8 || byte == ' '.toUInt8

def label : Parser String := do
  skip "\""
  let line ← read
  let start ← get
  let stop := spanEnd isLabelByte line start
  if stop - start > 256 then throw s!"the label at column {start} is longer than 256 characters"
  set stop
  skip "\""
  return String.fromUTF8! (line.extract start stop)

/-! ## Doubles, exactly -/

/-- The 13 hexadecimal digits after the point, as an integer that starts with `leading`. -/
def mantissa (leading : UInt64) : Parser Nat := fun line i =>
  let length := spanEnd (fun byte => between '0' '9' byte || between 'a' 'f' byte) line i - i
  if length < 13 then expected "13 hexadecimal digits" line (i + length)
  else .ok (digitsValue 16 line i leading 13).toNat (i + 13)

def exponent : Parser Int := do
  let negative ← skip? "p-"
  unless negative do skip "p+"
  let size ← count
  let value : Int := if negative then -size else size
  unless -1022 ≤ value && value ≤ 1023 do throw s!"no double has the exponent {value}"
  return value

/-- A nonnegative double as Python's `float.hex` writes it. -/
def magnitude : Parser Rat := do
  if ← skip? "0x1." then
    let digits ← mantissa 1
    let shift := (← exponent) - 52
    return mkRat (digits <<< shift.toNat : Nat) (1 <<< (-shift).toNat)
  if ← skip? "0x0.0p+0" then return 0
  unless ← skip? "0x0." do expected "a finite hexadecimal float"
  let digits ← mantissa 0
  skip "p-1022"
  return mkRat digits (1 <<< 1074)

def real : Parser Rat := do
  skip "\""
  let value ← if ← skip? "-" then Neg.neg <$> magnitude else magnitude
  skip "\""
  return value

/-- A list of at most `limit` reals. -/
def reals (limit : Nat) : Parser (List Rat) := do
  skip "["
  if ← skip? "]" then return []
  let mut values := []
  for _ in [0:limit] do
    values := (← real) :: values
    unless ← skip? "," do
      skip "]"
      return values.reverse
  throw s!"w has more than n = {limit} estimates"

/-- The closing brace, and then nothing. -/
def finish : Parser Unit := do
  skip "}"
  unless (← get) == (← read).size do expected "the end of the line"

end Parser
end Tiltwise.Replay
