#include <glob.h>
#include <gtest/gtest.h>

#include <nlohmann/json.hpp>
#include <set>
#include <sstream>

#include "report/json.hpp"
#include "report/matrix.hpp"
#include "report/run_report.hpp"
#include "report/saved_run.hpp"
#include "run/whole_file.hpp"

namespace cm::report_test {
namespace {

#define EXPECT_HAS(text, part) EXPECT_PRED_FORMAT2(testing::IsSubstring, part, text)
#define EXPECT_LACKS(text, part) EXPECT_PRED_FORMAT2(testing::IsNotSubstring, part, text)

std::vector<std::string> lines_of(const std::string& text) {
  std::vector<std::string> lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) lines.push_back(line);
  return lines;
}

Flow clean_flow(FlowKind kind, const std::string& from, const std::string& to) {
  Flow flow{.kind = kind, .from = from, .to = to, .sent = 100, .received = 100, .lost = 0};
  if (kind != FlowKind::Multicast) flow.rtt_us = {10, 20, 30};
  if (kind == FlowKind::Ud) flow.path_mtu = 4096;
  return flow;
}

// Each host sends every kind to the next one.
RunResult ring(std::size_t hosts, const std::string& prefix = "n") {
  RunResult run{.tool = "fabcheck", .provider = "cma", .verdict = Verdict::Pass};
  const auto name = [&](std::size_t at) { return prefix + std::to_string(at % hosts + 1); };
  for (std::size_t at = 0; at < hosts; ++at) {
    run.endpoints.push_back({.name = name(at), .host = name(at), .pkey = Pkey{}, .active_mtu = 4096});
    for (const FlowKind kind : flow_kinds) run.flows.push_back(clean_flow(kind, name(at), name(at + 1)));
  }
  run.coverage = {3 * hosts * (hosts - 1), 3 * hosts * (hosts - 1), run.flows.size()};
  return run;
}

void lose(Flow& flow, std::uint64_t count) {
  flow.lost = count;
  flow.received = *flow.sent - count;
}

void blame(RunResult& run, const char* cause, std::vector<std::string> hosts) {
  run.findings.push_back(error(cause, "Seen.", "Mend.").on(std::move(hosts)));
  run.verdict = verdict_of(run.findings);
}

std::string unlabelled_prometheus(const RunResult& run, const Changes* changes) {
  return run_prometheus(run, changes);
}

TEST(Loss, ComesFromWhicheverCountsWereMeasured) {
  EXPECT_EQ(loss_of({.received = 3, .lost = 1}), 0.25);
  EXPECT_EQ(loss_of({.sent = 6, .received = 3, .sent_before_join = 2}), 0.25);
  EXPECT_EQ(loss_of({.sent = 0, .received = 0, .lost = 0}), 1);
  EXPECT_EQ(loss_of({.sent = 4}), std::nullopt);
  EXPECT_EQ(percent(0.99999), "99.9%");
}

TEST(RunText, DrawsACharacterForEachPair) {
  RunResult run = ring(3);
  run.flows[0].path_mtu = 1444;
  lose(run.flows[2], 100);
  lose(run.flows[3], 1);
  run.flows[4].corrupt = 1;
  blame(run, cause::host_missing, {"n4"});
  EXPECT_EQ(run_text(run), R"(FAIL: 1 error
fabcheck on cma, 3 hosts
Tested 18 of 18 planned flows. Only 9 are listed, failing ones first.

error: host_missing on n4: Seen.
    fix: Mend.

           ud         rc         multicast
              *          *          *
from \ to  1234       1234       1234
  1 n1     \m         \.         \X
  2 n2      \o         \c         \.
  3 n3     . \        . \        . \
* 4 n4        \          \          \

. delivered  o some loss  X none arrived  c corrupt  m low MTU  blank not listed  * suspect
)");
}

TEST(RunText, FitsOneHundredColumnsAndKeepsTheWorstOfABin) {
  for (const std::size_t hosts : {2, 24, 25, 64, 65, 1000}) {
    RunResult run = ring(hosts, std::string(40, 'n'));
    lose(run.flows.back(), 100);
    const std::string text = run_text(run);
    for (const std::string& line : lines_of(text)) EXPECT_LE(line.size(), 100U) << line;
    EXPECT_EQ(std::count(text.begin(), text.end(), 'X'), 2) << "the cell and the legend:\n" << text;
  }
}

TEST(RunHtml, MarksASuspectThatHasNoListedFlow) {
  RunResult run = ring(1000);
  run.flows.resize(3);
  lose(run.flows[0], 7);
  blame(run, cause::loss, {"n777"});
  const std::string page = run_html(run);
  EXPECT_HAS(page, "n1 → n2: loss 7%, received 93");
  EXPECT_HAS(page, R"(<g class="suspect"><text x="-9" y="246" text-anchor="end">n777</text>)");
  for (const char* title : {"<h2>Loss", "<h2>Latency", "<h2>Path MTU"}) EXPECT_HAS(page, title);
}

TEST(RunJunit, FailsByFindingsAlone) {
  RunResult run = ring(3);
  lose(run.flows[0], 1);
  run.findings.push_back(warning(cause::reordering, "Seen.", ""));
  EXPECT_HAS(run_junit(run), R"(tests="5" failures="0" errors="0" skipped="0")");
  blame(run, cause::loss, {"n2"});
  EXPECT_HAS(run_junit(run), R"(tests="4" failures="1" errors="0" skipped="0")");
  EXPECT_LACKS(run_junit(run), R"(name="n2")");

  run.findings.clear();
  EXPECT_HAS(run_junit(run), R"(tests="4" failures="1" errors="0" skipped="3")");
  blame(run, cause::interrupted, {});
  EXPECT_HAS(run_junit(run), R"(tests="4" failures="0" errors="1" skipped="3")");
}

TEST(RunPrometheus, MergesFlowsThatShareASeries) {
  RunResult run = ring(2);
  run.started = "2030-01-01T00:00:00Z";
  lose(run.flows.emplace_back(run.flows[0]), 25);
  blame(run, cause::loss, {"n2"});
  blame(run, cause::loss, {"n2"});
  const std::string text = run_prometheus(run);
  EXPECT_HAS(text, "\nfabcheck_passed 0\n");
  EXPECT_HAS(text, "\nfabcheck_start_time_seconds 1893456000\n");
  EXPECT_HAS(text, R"(fabcheck_flow_loss_ratio{kind="ud",from="n1",to="n2"} 0.25)");
  EXPECT_HAS(text, R"(fabcheck_finding{cause="loss",severity="error",confidence="proven",host="n2"} 2)");
  std::set<std::string> series;
  for (const std::string& line : lines_of(text)) {
    EXPECT_TRUE(series.insert(line.substr(0, line.rfind(' '))).second) << line;
  }
}

TEST(RunPrometheus, KeepsTheWorstSeriesOfALargeRun) {
  RunResult run = ring(3000);
  lose(run.flows.back(), 50);
  const std::string text = run_prometheus(run);
  EXPECT_LT(lines_of(text).size(), 8100U);
  EXPECT_HAS(text, R"({endpoint="n3000",kind="multicast",direction="out"} 0.5)");
  EXPECT_HAS(text, R"(fabcheck_series_omitted{metric="endpoint_loss_ratio"} 16000)");
}

TEST(Changes, AreThoseThatMatter) {
  RunResult before = ring(3);
  blame(before, cause::loss, {"n1", "n2"});
  RunResult now = ring(3);
  blame(now, cause::loss, {"N2", "n3"});
  now.endpoints[0].active_mtu = 1024;
  now.endpoints[1].pkey = Pkey{0x7fff};
  now.endpoints[2].name = "n4";
  now.flows[0].path_mtu = 1024;
  now.flows[1].rtt_us->p50 = 25;
  now.flows[2].group = "239.9.9.9";
  lose(now.flows[2], 5);
  now.flows[3].rtt_us->p50 = 19;
  now.flows[4].received = 999;
  now.flows[4].lost = 1;
  now.flows.push_back(clean_flow(FlowKind::Ud, "n2", "n1"));
  lose(now.flows.emplace_back(clean_flow(FlowKind::Rc, "n2", "n1")), 100);
  now.flows.erase(now.flows.begin() + 5);

  const Changes changes = changes_between(before, now);
  const std::vector<std::string> expected = {"new error: loss on n3",
                                             "cleared error: loss on n1",
                                             "endpoint n1: active_mtu was 4096, is 1024",
                                             "endpoint n2: pkey was 0xffff, is 0x7fff",
                                             "endpoint n3 went",
                                             "endpoint n4 came",
                                             "rc from n2 to n1: loss was not listed, is 100%",
                                             "multicast from n1 to n2: loss was 0%, is 5%",
                                             "ud from n1 to n2: path_mtu was 4096, is 1024",
                                             "rc from n1 to n2: rtt_us was 10.0, is 25.0"};
  EXPECT_EQ(change_lines(changes, 20), expected);
  for (const auto render : {run_text, run_html, run_junit}) EXPECT_HAS(render(now, &changes), expected[2]);
  EXPECT_HAS(run_prometheus(now, &changes), R"(fabcheck_changes{what="loss"} 2)");
  EXPECT_EQ(changes_between(now, now).count(), 0U);
}

TEST(Reports, ShowUnroutedMulticastAsNoLoss) {
  const RunResult routed = ring(3);
  RunResult run = routed;
  lose(run.flows[2], 100);
  run.findings = {warning(cause::multicast_not_routed, "Seen.", "")};
  EXPECT_HAS(run_text(run), ". delivered  - not routed  blank");
  EXPECT_HAS(run_html(run), "n1 → n2: not routed");
  EXPECT_HAS(run_junit(run), R"(failures="0" errors="0" skipped="0")");
  EXPECT_LACKS(run_prometheus(run), R"(flow_loss_ratio{kind="multicast",from="n1")");
  EXPECT_LACKS(run_prometheus(run), R"(direction="in"} 1)");
  EXPECT_EQ(change_lines(changes_between(routed, run), 20),
            std::vector<std::string>{"new warning: multicast_not_routed"});

  blame(run, cause::multicast_blocked, {"n2"});
  EXPECT_HAS(run_text(run), "X none arrived");
}

TEST(Reports, KeepAPairsSizesAndClassesApart) {
  RunResult before = ring(2);
  before.flows.emplace_back(before.flows[2]).size = 4096;
  before.flows.emplace_back(before.flows[2]).tos = 104;
  RunResult run = before;
  lose(run.flows[6], 100);
  run.findings = {warning(cause::multicast_not_routed, "Seen.", "")};  // It excuses no pair that passes some.
  EXPECT_HAS(run_text(run), "X none arrived");
  EXPECT_HAS(run_html(run), "n1 → n2, size 4096: loss 100%");
  for (const char* series : {R"(to="n2"} 0)", R"(to="n2",size="4096"} 1)", R"(to="n2",tos="104"} 0)"})
    EXPECT_HAS(run_prometheus(run), std::string(R"(flow_loss_ratio{kind="multicast",from="n1",)") + series);
  EXPECT_EQ(change_lines(changes_between(before, run), 20).back(),
            "multicast from n1 to n2, size 4096: loss was 0%, is 100%");
}

TEST(Reports, ShowAnOutageWithItsTimes) {
  RunResult run = ring(2);
  run.flows[0].outages = {{12, 8}};
  blame(run, cause::outage, {"n2"});
  run.findings[0] = Draft{run.findings[0]}.with("start_seconds", 12.0).with("length_seconds", 8.0);
  for (const auto render : {run_text, run_junit}) EXPECT_HAS(render(run, nullptr), "length_seconds: 8");
  EXPECT_HAS(run_html(run), "length seconds: 8");
  EXPECT_HAS(run_html(run), "outage at 12.000 s for 8.000 s");
  EXPECT_HAS(run_prometheus(run), R"(fabcheck_finding{cause="outage")");
}

TEST(Reports, ClearNothingByARunThatWasCutShort) {
  RunResult before = ring(3);
  blame(before, cause::loss, {"n3"});
  RunResult interrupted = ring(2);
  interrupted.verdict = Verdict::Error;
  interrupted.findings = {was_interrupted()};
  RunResult member = ring(2);
  member.role = "member";
  blame(member, cause::peer_lost, {"n1"});
  for (const RunResult& run : {interrupted, member}) {
    EXPECT_EQ(changes_between(before, run).count(), 1U) << "only its own finding";
    EXPECT_EQ(changes_between(run, before).endpoints.size(), 0U);
    EXPECT_HAS(run_junit(run), R"(name="n2"><skipped)");
  }
}

RunResult part_of_mesh(const char* role, const std::string& prefix) {
  RunResult run = ring(2, prefix);
  run.role = role;
  if (run.role != "member") return run;
  run.coverage.reset();
  blame(run, cause::peer_lost, {"head"});
  return run;
}

RunResult sole_run_of(const std::vector<RunResult>& runs, Findings& left_out) {
  std::string stream;
  for (const RunResult& run : runs) stream += to_json_text(run);
  return sole_run(read_saved_runs(stream, false), left_out).run;
}

TEST(SavedRuns, OnOneStreamGiveTheLeaders) {
  for (const char* role : {"leader", ""}) {
    Findings left_out;
    const RunResult leader = part_of_mesh(role, "a");
    const RunResult run =
        sole_run_of({part_of_mesh("member", "b"), leader, part_of_mesh("member", "c")}, left_out);
    EXPECT_EQ(to_json_text(run), to_json_text(leader));
    EXPECT_EQ(left_out, part_of_mesh("member", "b").findings);
    EXPECT_HAS(run_text(run), "\nfabcheck on cma, 2 hosts\n");
  }
}

TEST(SavedRuns, WithNoLeaderAreJoined) {
  Findings left_out;
  const RunResult run = sole_run_of({part_of_mesh("member", "a"), part_of_mesh("member", "b")}, left_out);
  EXPECT_EQ(run.verdict, Verdict::Error);
  EXPECT_EQ(run.flows.size(), 12U);
  EXPECT_EQ(run.findings.size(), 1U);
  EXPECT_HAS(run_text(run), "4 hosts\nThe leader's report is missing.");
}

TEST(SavedRuns, OfMembersPutEachEndsKnowledgeTogether) {
  RunResult sender{.tool = "fabcheck", .role = "member"};
  RunResult receiver = sender;
  sender.endpoints = {{.name = "a", .device = "lo"}, {.name = "b"}};
  sender.flows = {{.from = "a", .to = "b", .size = 64, .rtt_us = RoundTrips{5, 6, 7}, .path_mtu = 1472}};
  receiver.endpoints = {{.name = "a"}, {.name = "b", .device = "lo"}};
  receiver.flows = {{.from = "a", .to = "b", .size = 64, .received = 9, .lost = 1},
                    {.from = "a", .to = "b", .size = 1472, .received = 3, .lost = 0}};
  RunResult whole = receiver;
  whole.endpoints[0].device = "lo";
  whole.flows[0].rtt_us = sender.flows[0].rtt_us;
  whole.flows[0].path_mtu = 1472;
  Findings left_out;
  EXPECT_EQ(to_json_text(sole_run_of({sender, receiver}, left_out)), to_json_text(whole));
  EXPECT_EQ(to_json_text(sole_run_of({receiver, sender}, left_out)), to_json_text(whole));
}

TEST(Reports, GiveTheStartTimeFromAnyZone) {
  RunResult run = ring(2);
  for (const char* started :
       {"2030-01-31T12:00:00Z", "2030-01-31T17:30:00+05:30", "2030-01-31 07:00:00-0500"}) {
    run.started = started;
    EXPECT_HAS(run_prometheus(run), "\nfabcheck_start_time_seconds 1896091200\n");
  }
}

TEST(SavedRuns, OfTwoMeshesAreRefused) {
  Findings left_out;
  EXPECT_THROW(sole_run_of({part_of_mesh("leader", "a"), part_of_mesh("leader", "b")}, left_out), Failure);
}

TEST(Reports, KeepHostileNamesAsText) {
  const std::string name = "<x>&\"'\\\n\033\xff]]>{}";
  RunResult run = ring(2, name);
  run.provider = run.role = run.started = name;
  run.endpoints[0].device = run.endpoints[0].address = run.flows[2].group = name;
  run.endpoints[0].labels[name] = name;
  run.flows[0].outages = {{1, 1}};
  run.findings = {error(name, name, name).on({name + "1"}).with(name, name), warning(name, name, name)};
  run.verdict = Verdict::Fail;
  RunResult before = ring(2);
  before.started = name;
  const Changes changes = changes_between(before, run);

  for (const std::string& tool : {std::string("fabcheck"), name}) {
    run.tool = tool;
    for (const auto render : {run_text, run_html, run_junit, unlabelled_prometheus}) {
      for (const char* raw : {"\033", "\xff", "\\\n\\x1b"}) EXPECT_LACKS(render(run, &changes), raw);
    }
    for (const auto render : {run_html, run_junit}) {
      const std::string markup = render(run, &changes);
      EXPECT_HAS(markup, R"(&lt;x&gt;&amp;&quot;&#39;\\x0a\x1b\xff]]&gt;{})");
      for (const char* raw : {"<x>", "&\"", "]]>"}) EXPECT_LACKS(markup, raw);
    }
    EXPECT_HAS(run_prometheus(run), R"(host="<x>&\"'\\\\x0a\\x1b\\xff]]>{}1")");
  }
}

TEST(Reports, OpenEveryRunThatAReleaseHasSaved) {
  glob_t found{};
  ASSERT_EQ(glob(CMKIT_FIXTURES "/runs/*.json", 0, nullptr, &found), 0);
  const std::vector<std::string> paths(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  globfree(&found);
  for (const std::string& path : paths) {
    const Json saved = parse_json(read_whole_file(path, 16));
    const RunResult run = run_from_json(saved);
    const Json saved_values = saved.flatten();
    const Json kept_values = json_of(run).flatten();
    for (const auto& value : saved_values.items())
      EXPECT_EQ(kept_values.value(value.key(), Json()), value.value()) << path << value.key();
    for (const auto render : {run_text, run_html, run_junit, unlabelled_prometheus}) {
      const std::string report = render(run, nullptr);
      EXPECT_HAS(report, run.tool) << path;
      for (const Finding& finding : run.findings) EXPECT_HAS(report, finding.cause) << path;
    }
  }
}

}  // namespace
}  // namespace cm::report_test
