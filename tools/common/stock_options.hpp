// The flags that stock mckey and udaddy both have.
#pragma once

#include "common/command_line.hpp"
#include "run/test.hpp"

namespace tools {

struct StockDatagramFlags {
  std::string source;
  std::optional<std::uint32_t> size;

  /// -b, -c, -C, -S and -p.
  std::vector<Option> options(cm::TestOptions& test) {
    const auto read_port_space = [&test](const std::string& text) {
      constexpr std::uint64_t udp = 0x111, ipoib = 0x2;
      const std::uint64_t space = read_number(text, 0, 0xffff, Base::C);
      if (space != udp && space != ipoib) {
        throw UsageError(
            "This is the port space, 0x111 (UDP) or 0x2 (IPoIB); a port number goes with --port.");
      }
      test.node.ipoib_port_space = space == ipoib;
    };
    return {{"-b", "ADDRESS", "Local address, which chooses the device", text(source)},
            {"-c", "N", "Connections, each with a QP (1)", number(test.connections, 1, 65536)},
            {"-C", "N", "Messages for each QP (10); 0 only sets up",
             number(test.traffic.count, 0, 1'000'000'000'000)},
            {"-S", "BYTES", "Message size (100)", number(size, 0, INT32_MAX)},
            {"-p", "SPACE", "Port space: 0x111 UDP (default) or 0x2 IPoIB", read_port_space}};
  }
};

}  // namespace tools
