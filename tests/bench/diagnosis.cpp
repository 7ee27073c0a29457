// Diagnoses and reports a made-up mesh of 512 hosts with 8 rails, every endpoint paired with every other.
#include <fmt/format.h>

#include <random>

#include "../support/made_up_survey.hpp"
#include "report/json.hpp"
#include "report/run_report.hpp"

int main() {
  using namespace cm;
  constexpr unsigned hosts = 512;
  MadeUpFabric fabric(hosts, 16, 8, {Pairing::Mode::All});
  std::minstd_rand random(1);
  fabric.mark(ud_trial, Symptom::Blocked, [](unsigned from, unsigned to) { return from == 77 || to == 77; });
  fabric.mark(ud_trial, Symptom::Lossy,
              [&](unsigned from, unsigned) { return from % hosts == 300 && random() % 5 != 0; });
  fabric.mark(size_trial, Symptom::Short,
              [](unsigned from, unsigned to) { return (from % hosts / 16 == 3) != (to % hosts / 16 == 3); });
  // The worst case for the search: a symptom on every pair but a few.
  fabric.mark(multicast_trial, Symptom::Reordered, [&](unsigned, unsigned) { return random() % 4 != 0; });
  for (const Trial& trial : {ud_trial, multicast_trial, rc_trial}) {
    for (unsigned from = 0; from < fabric.planned.endpoints(); ++from) {
      for (unsigned step = 1; step <= 4; ++step) {
        fabric.survey.trials.at(trial).details[{from, (from + step) % fabric.planned.endpoints()}].flow = {
            .sent = 4, .received = 4, .lost = 0, .rtt_us = RoundTrips{5, 9, 12}};
      }
    }
  }

  const RunResult run = fabric.result();
  const std::size_t bytes = to_json_text(run).size() + run_text(run).size() + run_html(run).size() +
                            run_junit(run).size() + run_prometheus(run).size();
  fmt::print("{} endpoints, {} flows tested, {} bytes of reports\n", run.endpoints.size(),
             run.coverage->tested, bytes);
  for (const Finding& finding : run.findings) fmt::print("{}: {}\n", finding.cause, finding.message);
}
