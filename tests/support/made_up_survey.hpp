// A survey of a fabric that does not exist, for the tests and the benchmark of the diagnosis.
#pragma once

#include <fmt/format.h>

#include "mesh/plan/layout.hpp"
#include "mesh/plan/result.hpp"

namespace cm {

inline constexpr Trial udp_trial{Carrier::Udp};
inline constexpr Trial ud_trial{Carrier::Datagram};
inline constexpr Trial size_trial{.sizes = true};
inline constexpr Trial multicast_trial{Carrier::Multicast};
inline constexpr Trial rc_trial{Carrier::Connection};

/// Healthy until it is marked. Hosts are h0, h1..., with the label leaf=0, leaf=1...
struct MadeUpFabric {
  explicit MadeUpFabric(std::uint32_t hosts, std::uint32_t hosts_a_leaf = 1, std::uint32_t rails = 1,
                        Pairing pairing = {}) {
    options.pairing = pairing;
    std::vector<control::Opened> opened(hosts);
    for (std::uint32_t host = 0; host < hosts; ++host) {
      options.hosts.push_back(
          {.name = fmt::format("h{}", host), .labels = {{"leaf", std::to_string(host / hosts_a_leaf)}}});
      for (std::uint32_t rail = 0; rail < rails; ++rail) {
        opened[host].contacts.emplace_back();
        opened[host].endpoints.push_back(
            {.device = fmt::format("dev{}", rail), .transport = "RoCE", .pkey = Pkey{}, .active_mtu = 4096});
      }
    }
    Layout layout = lay_out(options, opened);
    planned = std::move(layout.planned);
    survey.endpoints = std::move(layout.endpoints);
    for (const Trial& trial : {udp_trial, ud_trial, size_trial, multicast_trial, rc_trial}) {
      survey.trials.try_emplace(trial, planned.endpoints()).first->second.tested = planned;
    }
  }

  /// Gives `symptom` to the planned pairs for which `has(from, to)`.
  void mark(const Trial& trial, Symptom symptom, auto has) {
    PairSet& marked = survey.trials.at(trial)[symptom];
    planned.for_each([&](std::uint32_t from, std::uint32_t to) {
      if (has(from, to)) marked.add(from, to);
    });
  }

  RunResult result() const {
    return result_of(survey, planned, steps_for(options, Carrier::Datagram), options);
  }

  MeshOptions options;
  Survey survey;
  PairSet planned;
};

}  // namespace cm
