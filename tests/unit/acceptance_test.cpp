// What an acceptance run finds without load, and what its report says.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include "../support/made_up_survey.hpp"
#include "report/run_report.hpp"
#include "report/saved_run.hpp"

namespace cm::acceptance_test {
namespace {

using testing::HasSubstr;
using testing::Not;

// Six hosts, of which the third has these round trips, and the others 5 to 8 microseconds.
Findings with_round_trips(double least, double median) {
  MadeUpFabric fabric(6, 6, 1, {});
  TrialResult& timed = fabric.survey.trials.try_emplace({.timed = true}, 6).first->second;
  timed.tested = fabric.planned;
  fabric.planned.for_each([&](std::uint32_t from, std::uint32_t to) {
    timed.details[{from, to}].flow.rtt_us =
        from == 2 || to == 2 ? RoundTrips{.p50 = median, .min = least} : RoundTrips{.p50 = 8, .min = 5};
  });
  fabric.survey.endpoints[2].endpoint.counters = {{"pfc_pauses_received", 900}};
  return diagnose_fabric(fabric.survey);
}

TEST(Latency, ASlowPathIsNamedWithItsCountersAndABusyHostIsNot) {
  const Findings slow = with_round_trips(40'000, 40'300);
  ASSERT_EQ(slow.size(), 1);
  EXPECT_EQ(slow[0].cause, cause::high_latency);
  EXPECT_EQ(slow[0].hosts.size(), 1);
  EXPECT_EQ(*evidence_of<std::int64_t>(slow[0], "pfc_pauses_received"), 900);
  EXPECT_EQ(with_round_trips(6, 40'000), Findings{});
  EXPECT_EQ(with_round_trips(9'000, 60'000), Findings{});
}

TEST(FlowControl, IsComparedWithinARail) {
  MadeUpFabric fabric(4, 4, 2, {});
  for (SurveyedEndpoint& surveyed : fabric.survey.endpoints)
    surveyed.endpoint.flow_control.pfc = surveyed.rail == 0 ? "3" : "4";
  EXPECT_EQ(diagnose_fabric(fabric.survey), Findings{});
  fabric.survey.endpoints[5].endpoint.flow_control.pfc = "off";
  const Findings findings = diagnose_fabric(fabric.survey);
  ASSERT_EQ(findings.size(), 1);
  EXPECT_EQ(findings[0].endpoints, std::vector{fabric.survey.endpoints[5].endpoint.name});
  EXPECT_EQ(findings[0].severity, Severity::Warning);
}

// Eight ports, all pairs.
RunResult run_where(const std::function<void(Flow&)>& change) {
  RunResult run{.tool = "fabcheck", .verdict = Verdict::Pass};
  for (int from = 0; from < 8; ++from) {
    run.endpoints.push_back({.name = fmt::format("h{}", from)});
    for (int to = 0; to < 8; ++to) {
      if (from != to)
        change(run.flows.emplace_back(Flow{.from = fmt::format("h{}", from),
                                           .to = fmt::format("h{}", to),
                                           .received = 100,
                                           .lost = 0,
                                           .rtt_us = RoundTrips{.p50 = 10, .min = 5}}));
    }
  }
  return run;
}

void lose_towards_h3(Flow& flow) {
  flow.lost = flow.to == "h3" ? 25 : 0;
}

TEST(Baseline, ChangesAreGroupedByPortAndCanFailARun) {
  const RunResult before = run_where([](Flow&) {});
  SavedRun after{run_where(lose_towards_h3)};
  const Changes changes = changes_between(before, after.run);
  EXPECT_EQ(change_lines(changes, 20), std::vector<std::string>{"7 flows of h3: loss was 0%, is 20%"});
  EXPECT_FALSE(regression_in(changes_between(after.run, before)));
  fail_if_worse(after, changes);
  EXPECT_EQ(after.run.verdict, Verdict::Fail);
  EXPECT_EQ(changes_between(before, run_where([](Flow& flow) { flow.rtt_us->p50 = 4000; })).count(), 0)
      << "busy hosts";
}

TEST(Prometheus, OnlyTheFaultyPortHasLoss) {
  const std::string page = run_prometheus(run_where(lose_towards_h3));
  EXPECT_THAT(page, HasSubstr(R"(endpoint_loss_ratio{endpoint="h3",kind="ud",direction="in"} 0.2)"));
  EXPECT_THAT(page, HasSubstr("endpoint_loss_ratio{endpoint=\"h4\",kind=\"ud\",direction=\"out\"} 0\n"));
}

TEST(Html, NewFieldsStayText) {
  const std::string evil = "<script>";
  RunResult run = run_where([](Flow&) {});
  run.title = run.command = run.endpoints[0].firmware = evil;
  run.coverage.emplace();
  run.checklist = {{evil, evil, evil}};
  run.incasts = {{evil}};
  run.findings = {{.cause = "loss", .links = {{evil, evil}}}};
  run.traced = {{{evil, 0}, {evil, UINT32_MAX}}, {{0, 1, 0, evil}, {0, 9}}};
  EXPECT_THAT(run_html(run), Not(HasSubstr(evil)));
  EXPECT_EQ(json_of(run_from_json(json_of(run))), json_of(run));
}

}  // namespace
}  // namespace cm::acceptance_test
