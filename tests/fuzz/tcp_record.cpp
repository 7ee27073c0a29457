// The record that a stock or one of our rc_pingpongs sends over TCP.
#include "provider/tcp_record.hpp"

#include "core/text.hpp"
#include "fuzz.hpp"

void cm::fuzz::check(std::string_view input) {
  const std::optional<TcpRecord> record = TcpRecord::decode(input);
  if (!record) return;
  const std::string bytes = record->encode();
  require(lower_case(bytes) == lower_case(std::string(input)), "only case tells two spellings of it apart");
  const std::optional<TcpRecord> again = TcpRecord::decode(bytes);
  require(again && again->address == record->address && again->ours == record->ours,
          "it survives a round trip");
}
