# shellcheck shell=bash disable=SC2016,SC2154
# What neither the compiler nor the linker reports.
#
# Each rule prints what breaks it in a copy of the sources. Its test then plants faults there, to show that it can fail.

before_scenario() {
  cp -r "$checkout"/{libcm,include,tools} .
  cp "$checkout/docs/architecture.md" .
}

expect_kept() { expect_equal "$("$1")" ''; }

# expect_caught RULE FILE LINE: the rule objects to that line in that new file.
expect_caught() {
  mkdir -p "${2%/*}"
  echo "$3" >"$2"
  [[ $("$1") == *"$2"* ]] || fail "$1 lets this pass in $2: $3"
  rm "$2"
}

# lines_with PATTERN DIRECTORY...: as FILE:LINE:TEXT.
lines_with() { grep -rnP --include='*.[ch]pp' -- "$@" || (($? == 1)) || echo "cannot search ${*:2}"; }
readonly includes='^\s*#\s*include\s*["<]'

# All areas share one namespace, and the linker silently merges the inline members of two types of one name.
test_no_two_headers_define_one_type() {
  grep -rhE --include='*.hpp' '^(struct|class) \w+( final)?( :.*)? \{' libcm include | cut -d' ' -f2 | sort >types
  grep -qx Finding types
  expect_equal "$(uniq -d types)" ""
}

# Prints "AREA INCLUDED..." for each row of the first table under "## Areas".
area_table() {
  awk -F'|' '/^## / { inside = $0 == "## Areas" }
    inside && /^\|/ { if (++row > 2) { names = $2 " " $(NF - 1); gsub(/[`,]/, " ", names); print names } }
    row && !/^\|/ { exit }' architecture.md
}

includes_against_the_table() {
  local area allowed name above=' ' areas
  areas=$(basename -a libcm/*/ | paste -sd'|')
  while read -r area allowed; do
    for name in $allowed; do
      [[ $above == *" $name "* ]] || echo "the table lets $area include $name, which is not above it"
    done
    above+="$area "
    lines_with "$includes(?!($area|${allowed// /|})/)(\.\.|$areas)/" "libcm/$area"
  done < <(area_table | tr -s ' ')
  for area in ${areas//|/ }; do
    [[ $above == *" $area "* ]] || echo "the table has no row for $(echo "libcm/$area"/*)"
  done
}

test_areas_include_only_what_the_architecture_page_allows() {
  expect_kept includes_against_the_table
  expect_caught includes_against_the_table libcm/core/planted.hpp '#include "node/node.hpp"'
  expect_caught includes_against_the_table libcm/node/deeper/planted.cpp '#include <provider/providers.hpp>'
  expect_caught includes_against_the_table libcm/device/planted.cpp '#include "../mesh/mesh.hpp"'
  expect_caught includes_against_the_table libcm/unlisted/planted.cpp ''
  sed -Ei 's/^(\| `core` \|.*\|) *\|$/\1 node |/' architecture.md
  includes_against_the_table >broken
  grep -q 'lets core include node' broken || fail "a cycle in the table passes"
}

# The mesh's plan and the diagnosis can run on a simulated fabric only while they touch no socket and no clock.
io_in_pure_code() {
  mkdir -p libcm/mesh/plan
  local headers='asio[./]|[^">]*(socket|event_loop)|netinet/|arpa/|netdb\.h|(sys/e?)?poll\.h|node/stream\.hpp'
  headers+='|unistd\.h|fcntl\.h|[fi]o?stream>|thread>'
  local clocks='[Cc]lock::now|utc_now|clock_gettime|gettimeofday|std::time'
  lines_with "$includes($headers)|\b\w*($clocks)\b" libcm/mesh/plan libcm/diagnosis
}

test_plan_and_diagnosis_do_no_io() {
  local area line
  expect_kept io_in_pure_code
  for area in mesh/plan diagnosis; do
    for line in '#include '{'<fstream>','<asio.hpp>','<asio/post.hpp>','<sys/socket.h>','"node/event_loop.hpp"'} \
      'auto now = '{Clock,std::chrono::steady_clock}'::now();'; do
      expect_caught io_in_pure_code "libcm/$area/planted.cpp" "$line"
    done
  done
}

includes_beyond_the_plan() {
  mkdir -p libcm/mesh/plan
  lines_with "${includes}mesh/(?!plan/|control/messages\.hpp)\w+/" libcm/mesh/plan
}

test_plan_knows_only_the_messages_of_the_mesh() {
  mkdir -p libcm/mesh/plan
  printf '#include "mesh/%s.hpp"\n' control/messages options plan/step >libcm/mesh/plan/allowed.cpp
  expect_kept includes_beyond_the_plan
  expect_caught includes_beyond_the_plan libcm/mesh/plan/planted.cpp '#include "mesh/control/meeting.hpp"'
  expect_caught includes_beyond_the_plan libcm/mesh/plan/planted.hpp '#include "mesh/member/member.hpp"'
}

# Code asks what a provider can do. udaddy's -p takes a port space, and only spots a provider given there by mistake.
provider_names_compared() {
  local name='("(cma|scm|ip)"(sv?)?|\budp_provider\b)'
  lines_with "[=!]=\s*$name|$name\s*[=!]=|provider\w*(\(\))?\.(compare|starts_with|ends_with)\(" libcm include tools |
    grep -Ev '^libcm/provider/providers\.cpp:|^tools/udaddy/main\.cpp:.*port_space' || true
}

test_only_the_table_of_providers_compares_their_names() {
  local line
  expect_kept provider_names_compared
  for line in 'provider == "ip"' '"cma" != name' 'name() == udp_provider' 'options.provider.starts_with("s")'; do
    expect_caught provider_names_compared libcm/run/planted.cpp "if ($line) return;"
  done
  expect_caught provider_names_compared tools/mckey/planted.cpp 'return provider != "scm";'
}

# From fmt 12.2 on, core.h lacks fmt::format, and from 11 on, format.h lacks fmt::join. Debian's fmt has both.
fmt_headers_that_lack_something() {
  local sources=(libcm include tools tests examples)
  lines_with "${includes}fmt/(core|base)\.h" "${sources[@]}"
  lines_with 'fmt::join\b' "${sources[@]}" | cut -d: -f1 | xargs -r grep -LP "${includes}fmt/ranges\.h" || true
}

test_fmt_is_included_as_its_newest_release_needs() {
  cp -r "$checkout"/{tests,examples} .
  expect_kept fmt_headers_that_lack_something
  expect_caught fmt_headers_that_lack_something libcm/core/planted.cpp '#include <fmt/core.h>'
  expect_caught fmt_headers_that_lack_something tests/unit/planted.hpp '#include <fmt/base.h>'
  expect_caught fmt_headers_that_lack_something tools/mckey/planted.cpp 'fmt::join(names, ", ")'
}

# clang-tidy cannot check this, since the build itself includes sources.
sources_included() { lines_with "${includes}[^\">]*\.c(pp|c|xx)?[\">]" libcm include tools; }

test_no_file_includes_a_source() {
  expect_kept sources_included
  expect_caught sources_included libcm/core/planted.hpp '#include "core/address.cpp"'
}

# A suite is compiled as one file. A private name of one source could hide libcm's from the next, with no warning.
tests_without_their_own_namespace() {
  local file
  for file in tests/{api,fabric,providers,unit}/*_test.cpp; do
    grep -Eq "^namespace cm(::\w+)*::$(basename "$file" .cpp) \{" "$file" || echo "$file"
  done
}

test_each_source_of_a_suite_has_its_own_namespace() {
  cp -r "$checkout/tests" .
  expect_kept tests_without_their_own_namespace
  expect_caught tests_without_their_own_namespace tests/unit/planted_test.cpp 'namespace cm {'
}

# grep -q leaves at its first match. If the writer has more to say it dies of SIGPIPE, and pipefail then turns the match
# into a failure, now and again. The shell of a guest, or of sh -c, has no pipefail.
pipes_that_end_early() {
  grep -rnP '^(?!.*\b(on \d+|sh -c) ).*[^|]\| *grep -\w*q' scripts packaging tests --exclude=sources.sh ||
    (($? == 1)) || echo "cannot search the scripts"
}

test_no_script_pipes_into_a_grep_that_leaves_early() {
  cp -r "$checkout"/{scripts,packaging,tests} .
  expect_kept pipes_that_end_early
  expect_caught pipes_that_end_early scripts/planted 'link | grep -q leaf2 || die'
  expect_caught pipes_that_end_early tests/host/planted.sh 'json run .fix | grep -Eq opensm'
}
