// How fast a port's link runs, and the PCIe link of its adapter.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace cm {

/// What the device does not tell is empty, as all of the link's is while it is down.
struct LinkSpeed {
  std::optional<double> rate_gbps;     ///< Of all lanes together, as ibstat gives it.
  std::optional<std::uint32_t> width;  ///< Lanes.
  std::string speed;                   ///< Of one lane, as "EDR".
  std::optional<double> pcie_gts;      ///< Of one lane, in 10^9 transfers a second.
  std::optional<std::uint32_t> pcie_width;

  /// From the codes that ibv_query_port gives. Empty if either is not known.
  static LinkSpeed from_codes(unsigned width_code, unsigned speed_code);

  /// What the PCIe link carries each way, after its line code.
  std::optional<double> pcie_gbps() const;
  /// As "100 Gb/s (4X EDR)", or empty.
  std::string text() const;
  /// As "16 GT/s x16", or empty.
  std::string pcie_text() const;
};

}  // namespace cm
