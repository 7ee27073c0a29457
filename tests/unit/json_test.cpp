#include "report/json.hpp"

#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "report/text.hpp"

namespace cm::json_test {
namespace {

RunResult small_run() {
  RunResult run{.tool = "mckey", .provider = "cma", .verdict = Verdict::Fail, .return_status = -5};
  run.endpoints = {{.name = "a", .port = 1, .pkeys = {{0xffff}, {0x8001}}, .labels = {{"leaf", "1"}}}};
  run.flows = {{.from = "a", .to = "b", .sent = 10, .received = 9, .lost = 1, .outages = {{1.5, 0.25, 1}}},
               {.from = "b", .to = "a", .received = 1000, .rtt_us = RoundTrips{4.5, 20, 300, {}, 41}}};
  run.findings = {error(cause::loss, "Some were lost.", "Look.").on({"a", "b"}).with("lost", 1).likely()};
  return run;
}

std::string refusal_of(const std::string& text) {
  try {
    run_from_json(parse_json(text));
  } catch (const Failure& failure) {
    EXPECT_EQ(failure.finding().cause, cause::bad_argument);
    return failure.what();
  }
  return "accepted";
}

TEST(Json, WritesALineForEachRecordAndOnlyWhatWasMeasured) {
  EXPECT_EQ(to_json_text(small_run()), R"({
  "schema": 1,
  "tool": "mckey",
  "provider": "cma",
  "result": "fail",
  "return_status": -5,
  "endpoints": [
    {"name":"a","port":1,"pkeys":["0xffff","0x8001"],"labels":{"leaf":"1"}}
  ],
  "flows": [
    {"kind":"ud","from":"a","to":"b","sent":10,"received":9,"lost":1,"outages":[{"start_seconds":1.5,"length_seconds":0.25,"lost":1}]},
    {"kind":"ud","from":"b","to":"a","received":1000,"rtt_us":{"p50":4.5,"p99":20.0,"p99_9":41.0,"max":300.0}}
  ],
  "findings": [
    {"cause":"loss","severity":"error","confidence":"likely","hosts":["a","b"],"message":"Some were lost.","evidence":{"lost":1},"fix":"Look."}
  ]
}
)");
  const Json empty = json_of(RunResult{});
  for (const char* list : {"endpoints", "flows", "findings"}) EXPECT_TRUE(empty.at(list).is_array());
}

TEST(Json, ReadsBackWhatItWrote) {
  const std::string text = to_json_text(small_run());
  const RunResult read = run_from_json(parse_json("\xef\xbb\xbf" + text));
  EXPECT_EQ(to_json_text(read), text);
  EXPECT_EQ(read.findings, small_run().findings);
}

TEST(Json, ReplacesInvalidUtf8) {
  EXPECT_EQ(run_from_json(parse_json(to_json_text(RunResult{.tool = "a\xff"}))).tool, "a\xef\xbf\xbd");
}

TEST(Json, ToleratesUnknownFieldsNullsAndRicherEvidence) {
  const RunResult run = run_from_json(parse_json(R"({"schema":1,"result":"pass","new":[1],"coverage":null,
      "flows":[{"kind":"rc","sent":1e2,"pkey":32769}],"findings":[{"cause":"new","evidence":{"a":[1,2]}}]})"));
  EXPECT_EQ(run.flows.at(0).sent, 100U);
  EXPECT_EQ(run.flows.at(0).pkey, Pkey{0x8001});
  EXPECT_EQ(evidence_text(run.findings.at(0).evidence.at(0)), "a: [1,2]");
}

TEST(Json, SaysWhatIsWrongWithADocument) {
  const std::string start = R"({"schema":1,"result":"pass",)";
  std::string wide = start;
  for (int field = 0; field < 300; ++field) wide += '"' + std::to_string(field) + "\":0,";
  const std::pair<std::string, std::string> cases[] = {
      {" \n", "It is empty."},
      {"{\n  x", "It is not JSON: see line 2, column 3."},
      {start + R"("flows":[{"ki)", "The JSON is cut short."},
      {std::string(100000, '['), "It nests more than 32 deep."},
      {wide, "An object has more than 256 fields."},
      {"[]", "The document must be an object, not a list."},
      {"{}", R"(The document has no "schema".)"},
      {R"({"schema":2})", "It has schema 2, and this release reads schema 1."},
      {start + R"("flows":[{"kind":"ud"},{}]})", R"("flows[1]" has no "kind".)"},
      {start + R"("flows":[{"kind":"x"}]})",
       R"("flows[0].kind" must be one of "multicast", "ud", "rc", not "x".)"},
      {start + R"("endpoints":[{"port":-1}]})",
       R"("endpoints[0].port" must be a whole number from 0 to 4294967295, not -1.)"},
      {start + R"("endpoints":[{"pkey":"0x10000"}]})",
       R"("endpoints[0].pkey" must be a pkey such as "0x8001", not "0x10000".)"},
  };
  for (const auto& [text, refusal] : cases) EXPECT_EQ(refusal_of(text), refusal);
}

TEST(Text, ShowsFindingsWithEvidenceAndFix) {
  EXPECT_EQ(findings_text(small_run().findings, "mckey: "),
            "mckey: error: loss on a and b (likely): Some were lost.\n    lost: 1\n    fix: Look.\n");
  EXPECT_EQ(findings_text(Findings{warning("x", "a\033[2J\nb", "")}), "warning: x: a\\x1b[2J\\x0ab\n");
}

TEST(Text, ShowsOnlyWhatWasMeasured) {
  const std::vector<Flow> flows = small_run().flows;
  EXPECT_EQ(flow_line(flows[0]), "from a to b: sent 10, received 9, lost 1");
  EXPECT_EQ(outage_lines(flows[0]), "    outage at 1.500 s for 0.250 s, lost 1\n");
  EXPECT_EQ(flow_table(flows),
            "from  to  sent  received  lost  rtt us p50   p99  p99.9  max\n"
            "a     b     10         9     1           -     -      -    -\n"
            "b     a      -      1000     -        4.50  20.0   41.0  300\n");
}

}  // namespace
}  // namespace cm::json_test
