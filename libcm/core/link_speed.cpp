#include "core/link_speed.hpp"

#include <fmt/format.h>

#include <bit>

namespace cm {

LinkSpeed LinkSpeed::from_codes(unsigned width_code, unsigned speed_code) {
  // Each code is one bit, in the order in which they were added.
  constexpr std::uint32_t widths[] = {1, 4, 8, 12, 2};
  constexpr std::pair<const char*, double> speeds[] = {{"SDR", 2.5},  {"DDR", 5},   {"QDR", 10},
                                                       {"FDR10", 10}, {"FDR", 14},  {"EDR", 25},
                                                       {"HDR", 50},   {"NDR", 100}, {"XDR", 200}};
  const std::size_t width_bit = std::countr_zero(width_code);
  const std::size_t speed_bit = std::countr_zero(speed_code);
  if (!std::has_single_bit(width_code) || width_bit >= std::size(widths) ||
      !std::has_single_bit(speed_code) || speed_bit >= std::size(speeds))
    return {};
  const auto [name, lane_gbps] = speeds[speed_bit];
  return {widths[width_bit] * lane_gbps, widths[width_bit], name};
}

std::optional<double> LinkSpeed::pcie_gbps() const {
  if (!pcie_gts || !pcie_width) return std::nullopt;
  return *pcie_gts * *pcie_width * (*pcie_gts < 8 ? 8.0 / 10 : 128.0 / 130);
}

std::string LinkSpeed::text() const {
  if (!rate_gbps) return "";
  return fmt::format("{:g} Gb/s", *rate_gbps) + (width ? fmt::format(" ({}X {})", *width, speed) : "");
}

std::string LinkSpeed::pcie_text() const {
  return pcie_gts && pcie_width ? fmt::format("{:g} GT/s x{}", *pcie_gts, *pcie_width) : "";
}

}  // namespace cm
