# shellcheck shell=bash disable=SC2016,SC2154,SC2034
# fabcheck partitions under the real opensm. Each piece of advice is followed, and must end the finding.

check=partitions

# Host 1 runs the subnet manager, and is no tenant's.
TENANTS='node1 control=node1-mgmt
node2 control=node2-mgmt tenant=blue
node3 control=node3-mgmt tenant=red'

put_plan() { lab put 1 /run/work/plan.conf; }

expect_members() {
  expect_equal "$(json leader '.partitions[] | "\(.pkey) \(.full | join(",")) / \(.limited | join(","))"')" \
    "$(printf '%s\n' "$@")"
}

# What the switch port of host 2 has refused to pass on, for its key, since the last call.
refused_for_their_key() { on 2 "perfquery -r \$(smpquery -D portinfo 0,1 0 | sed -n 's/^Lid:\.*//p') 2 | sed -n 's/^PortXmitConstraintErrors:\.*//p'"; }

test_table_and_proof_without_ipoib_or_privilege() {
  inject ipoib_down
  refused_for_their_key >/dev/null
  prefix=$MEMLOCK_64K mesh 0
  expect_findings leader
  expect_members '0x8001 node1 / node2,node3' '0x8002 node1,node2 / ' '0x8003 node1,node2,node3 / ' \
    '0xffff node1,node2,node3 / '
  expect_json leader '[.partitions[] | .talking.proven, .apart.proven] == [4, 2, 2, 0, 6, 0, 6, 0]'
  expect_json leader '.coverage.tested == 18 and all(.flows[]; .received == .sent)'
  expect_err leader '^node3 +limited +absent +full +full$'
  # The probes between the limited members really went, and were refused for their key.
  (($(refused_for_their_key) > 0)) || fail "the switch refused no packet"
  run saved 0 fabcheck report leader.out
  expect_out saved '^0x8001 +4 of 4 +2 of 2$'
}

test_plan_that_is_followed_passes() {
  usual_conf | sed 's/$/\r/' | put_plan
  mesh 0 --plan plan.conf
  expect_findings leader 'warning bad_argument'
  expect_json leader '.plan == "plan.conf"'
}

test_ports_that_differ_from_the_plan() {
  usual_conf | put_plan
  usual_conf | sed '/^Mixed/ s/3=limited/3=full/; /^Pair/ s/2=full/2=limited/' >wrong.conf
  lab sm load wrong.conf
  mesh 1 --plan plan.conf
  expect_findings leader 'error pkey_unexpected node3' 'error pkey_missing node2'
  { cat wrong.conf && advised_lines leader; } | lab sm load -
  mesh 0 --plan plan.conf
  expect_findings leader
}

long_port_that_should_not_be_in_a_partition() {
  usual_conf | put_plan
  usual_conf | sed '/^Pair/ s/:.*/: ALL=full;/' | lab sm load -
  mesh 1 --plan plan.conf
  expect_findings leader 'error pkey_unexpected node3'
  { usual_conf | sed '/^Pair/d' && advised_lines leader; } | lab sm load -
  mesh 0 --plan plan.conf
}

long_groups_that_differ_from_the_plan() {
  usual_conf | sed '/^Pair/ s/mtu=5/mtu=4/; /^Everyone/ s/mtu=5/mtu=5, rate=6/' | put_plan
  mesh 1 --plan plan.conf
  expect_findings leader 'error group_mtu' 'error group_rate'
  restart_with_lines_on_top leader
  mesh 0 --plan plan.conf
}

# opensm is the referee: with the file loaded, the fabric must be just as cmkit reads it.
long_reading_of_the_grammar_is_that_of_opensm() {
  cat >plan.conf <<END
Default=0x7fff, ipoib : ALL=limited, SELF=full, $(guid 3)=full;
Cas=0x10, ipoib, mtu=5, rate=7, defmember=full : ALL_CAS, $(guid 2)=limited;
Twice=0x11 : $(guid 1)=full, $(guid 2);
Twice=0x8011, defmember=both : $(guid 3), $(($(guid 2)))=full;
Groups=18, ipoib, mtu=4 :
    mgid=ff12:401b::0707, mtu=4    # a comment
    mgid=ff12::77, mtu=3, rate=2, sl=1
    SELF=full, ALL_SWITCHES, $(guid 3);
First=0x13, indx0 : $(guid 1)=full, $(guid 2)=limi;
Unnumbered : $(guid 2)=full, $(guid 3)=full;
END
  put_plan <plan.conf
  lab sm stop
  lab sm load plan.conf
  lab sm start
  mesh 0 --plan plan.conf
  expect_findings leader
  expect_json leader '(.partitions | length) == 6'
}

test_leak_through_the_default_partition() {
  HOSTS=$TENANTS
  echo "Default=0x7fff, ipoib : ALL=full; Blue=1 : $(guid 1)=full, $(guid 2)=full;" >leaky.conf
  lab sm load leaky.conf
  mesh 1 --isolate tenant
  expect_findings leader 'error partition_leak node2 node3' 'warning untested node1'
  expect_json leader '.findings[0].evidence.pkey == "0xffff"'
  { cat leaky.conf && advised_lines leader; } | lab sm load -
  mesh 0 --isolate tenant
  expect_json leader '[.partitions[].apart.proven] == [1, 2]'
}

long_a_dead_port_is_named_and_not_proven_apart() {
  inject cable_pulled
  mesh 1
  expect_findings leader 'error port_down node2'
  expect_json leader 'all(.partitions[]; .apart.proven == 0)'
}

long_a_link_that_drops_everything_is_not_isolation() {
  HOSTS=$TENANTS
  lab link node3 loss=100
  mesh 1 --isolate tenant --timeout 2
  expect_json leader '[.findings[] | select(.severity == "error" and .cause != "partition_leak") | .hosts] == [["node3"]]'
  expect_json leader 'all(.partitions[]; .apart.proven == 0)'
  refute_ethernet_advice leader
}

long_twenty_healthy_runs() {
  usual_conf | put_plan
  for _ in {1..20}; do
    mesh 0 --plan plan.conf
    expect_findings leader
  done
}

# The lab's adapters have 32 slots, which is one partition more than a wave of QPs takes.
long_many_partitions() {
  { usual_conf && printf 'P=%d : ALL=limited, SELF=full;\n' {16..43}; } | tee many.conf | put_plan
  lab sm load many.conf
  mesh 0 --plan plan.conf
  expect_findings leader
  expect_json leader '(.partitions | length) == 32 and ([.partitions[].apart.proven] | add) == 58'
}
