# shellcheck shell=bash
# What neither the compiler nor the linker reports.

# All areas share one namespace, and the linker silently merges the inline members of two types of one name.
test_no_two_headers_define_one_type() {
  grep -rhE --include='*.hpp' '^(struct|class) \w+( final)?( :.*)? \{' "${checkout:?}"/{libcm,include} |
    cut -d' ' -f2 | sort >types
  grep -qx Finding types
  expect_equal "$(uniq -d types)" ""
}
