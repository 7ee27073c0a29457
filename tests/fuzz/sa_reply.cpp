// A subnet administrator's reply, read as each kind of answer.
#include "core/mtu.hpp"
#include "fuzz.hpp"
#include "inspect/sa_records.hpp"

namespace cm::fuzz {
namespace {

using Bytes = std::span<const std::uint8_t>;
constexpr std::size_t header_size = 56;

template <class Record>
std::vector<Record> records_in(Bytes reply, Answer<Record> (*parse)(Bytes), std::size_t record_size) {
  const Answer<Record> answer = parse(reply);
  const bool complete = answer.state == AnswerState::Complete;
  require(complete == answer.problem.empty(), "an answer is complete, or says why not");
  require(!complete || reply.size() >= header_size, "part of a header is never an answer");
  if (answer.records.empty()) return {};
  require(complete || answer.state == AnswerState::CutShort, "a refused or malformed reply has no records");
  require(header_size + answer.records.size() * record_size <= reply.size(), "each record had its bytes");
  const Answer<Record> shorter = parse(reply.first(header_size + record_size - 1));
  require(shorter.state == AnswerState::CutShort && shorter.records.empty(),
          "part of a record is neither a record nor \"none\"");
  return answer.records;
}

}  // namespace

void check(std::string_view input) {
  const Bytes reply(reinterpret_cast<const std::uint8_t*>(input.data()), input.size());
  for (const GroupRecord& group : records_in(reply, parse_groups, 56)) {
    require(group.mgid.is_multicast() && is_rdma_mtu(group.mtu), "a group has an MGID and an MTU");
    require(group.rate_gbps.value_or(1) > 0 && group.service_level < 16, "a group's numbers are in range");
  }
  for (const PathRecord& path : records_in(reply, parse_paths, 64)) {
    require(path.destination_lid != 0 && is_rdma_mtu(path.mtu), "a path has a LID and an MTU");
    require(path.rate_gbps.value_or(1) > 0 && path.service_level < 16, "a path's numbers are in range");
  }
  for (const NodeRecord& node : records_in(reply, parse_nodes, 108)) {
    require(node.lid != 0 && node.description.size() <= 64, "a node has a LID, and a name within its field");
  }
  records_in(reply, parse_cables, 6);
}

}  // namespace cm::fuzz
