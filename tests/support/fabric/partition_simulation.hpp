// Runs the real plan and diagnosis of `fabcheck partitions` over a simulated InfiniBand fabric.
#pragma once

#include <random>

#include "mesh/plan/partition_check.hpp"
#include "support/fabric/topology.hpp"

namespace cm::simulated {

class PartitionSimulation {
 public:
  /// The hosts are h0, h1..., and h0 leads and manages the subnet. Each rail is a subnet.
  PartitionSimulation(const Shape& shape, std::uint64_t seed);

  MeshOptions& options() { return options_; }
  /// The pkey table of each port of `host`. It starts with 0xffff alone.
  std::vector<Pkey>& table_of(std::uint32_t host) { return tables_[host]; }
  void plant(const Fault& fault) { topology_.plant(fault); }
  /// The host's switch port lacks a partition that the host has.
  void plant_stale_switch_port(std::uint32_t host, Pkey partition) {
    stale_.emplace(host, partition.partition());
  }
  /// Neither the host's adapter nor its switch port looks at the keys of what comes in.
  void plant_lax_port(std::uint32_t host) { lax_.insert(host); }
  /// Each has about that share of the hosts as members, and half of those are limited.
  void add_partitions(std::uint32_t partitions, double share_of_hosts);

  RunResult run();
  std::uint64_t probes_sent() const { return probes_sent_; }
  /// How long the passes would take.
  Duration elapsed() const { return now_; }

 private:
  struct Qp {
    std::uint32_t host = 0;
    control::QpOrder order;
    std::vector<std::uint32_t> from;
    std::map<std::uint32_t, std::uint32_t> received;  ///< By the sender's number.
  };

  control::Message answer(std::uint32_t host, const control::Message& request);
  control::Tables list_tables(std::uint32_t host) const;
  control::QpsOpened open(std::uint32_t host, const control::OpenQps& request);
  control::QpsProbed probe(std::uint32_t host, const control::ProbeQps& pass);
  control::QpsCounted count(std::uint32_t host);
  control::ManagerAnswers ask_manager(std::uint32_t host, const control::AskManager& request) const;
  bool keys_allow(const Qp& from, const Qp& to) const;
  double loss_between(std::uint32_t from, std::uint32_t to, std::uint32_t rail) const;

  Topology topology_;
  std::mt19937_64 random_;
  MeshOptions options_;
  std::vector<std::vector<Pkey>> tables_;
  std::set<std::pair<std::uint32_t, std::uint16_t>> stale_;
  std::set<std::uint32_t> lax_;
  std::vector<std::vector<Qp>> qps_;  ///< By host.
  std::uint64_t probes_sent_ = 0;
  Duration now_{};
};

}  // namespace cm::simulated
