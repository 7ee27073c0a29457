#include "provider/tcp_record.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <charconv>

#include "core/random.hpp"

namespace cm {
namespace {

constexpr std::size_t qpn_at = 5, psn_at = 12, gid_at = 19;

template <class Integer>
bool read_hex(std::string_view digits, Integer& value) {
  const char* end = digits.data() + digits.size();
  const auto [stop, problem] = std::from_chars(digits.data(), end, value, 16);
  return problem == std::errc{} && stop == end;
}

}  // namespace

std::string TcpRecord::encode() const {
  std::string bytes = fmt::format("{:04x}:{:06x}:{:06x}:{:02x}", address.lid, address.qpn, address.psn,
                                  fmt::join(address.gid.bytes, ""));
  if (ours) bytes[psn_at] = static_cast<char>(std::toupper(bytes[psn_at]));
  return bytes + '\0';
}

std::optional<TcpRecord> TcpRecord::decode(std::string_view bytes) {
  if (bytes.size() != wire_size || bytes.back() != '\0') return std::nullopt;
  TcpRecord record{.ours = bytes[psn_at] >= 'A' && bytes[psn_at] <= 'F'};
  QueueAddress& address = record.address;
  bool valid = bytes[qpn_at - 1] == ':' && bytes[psn_at - 1] == ':' && bytes[gid_at - 1] == ':' &&
               read_hex(bytes.substr(0, 4), address.lid) && read_hex(bytes.substr(qpn_at, 6), address.qpn) &&
               read_hex(bytes.substr(psn_at, 6), address.psn);
  for (std::size_t index = 0; index < address.gid.bytes.size(); ++index) {
    valid = valid && read_hex(bytes.substr(gid_at + 2 * index, 2), address.gid.bytes[index]);
  }
  return valid ? std::optional(record) : std::nullopt;
}

std::uint32_t marked_psn() {
  return 0xa00000 + random_word() % 0x600000;
}

}  // namespace cm
