# Turns a --help text into lines of KIND, tab, TERM, tab, TEXT. The kinds: summary, usage, argument, option,
# command, note and example.
function flush() {
  if (kind != "") print kind "\t" term "\t" text
  kind = ""
}
function begin(new_kind, new_term, new_text) {
  flush()
  kind = new_kind
  term = new_term
  text = new_text
}

NR == 1 { begin("summary", "-", $0); next }
/^$/ { list = ""; next }
/^Usage: / { begin("usage", "-", substr($0, 8)); next }
/^Positionals:$/ { list = "argument"; next }
/^Options:$/ { list = "option"; next }
/^Subcommands:$/ { list = "command"; next }
/^Examples:$/ { list = "example"; next }
list == "" { begin("note", "-", $0); next }
list == "example" { begin(list, "-", substr($0, 3)); next }
/^   / { sub(/^ +/, ""); text = text (text == "" ? "" : " ") $0; next }
{
  line = substr($0, 3)
  gap = index(line "  ", "  ")
  rest = substr(line, gap)
  sub(/^ +/, "", rest)
  name = substr(line, 1, gap - 1)
  sub(/ REQUIRED$/, "", name)
  gsub(/,-/, ", -", name)
  begin(list, name, rest)
}
END { flush() }
