#include "inspect/subnet.hpp"

#include "core/failure.hpp"

namespace cm {
namespace {

bool is_mgid(const Address& group) {
  return group.family() == Address::Family::InfiniBand || partition_in(group.gid());
}

std::vector<Gid> possible_mgids(const SubnetQuestion& question, Pkey partition) {
  const Address& group = *question.group;
  if (question.ipoib_port_space) return {mgid_of(group, partition, *question.ipoib_port_space)};
  if (is_mgid(group)) return {group.gid()};
  std::vector<Gid> mgids{mgid_of(group, partition, false), mgid_of(group, partition, true)};
  // An IPv6 group and an MGID are written alike.
  if (group.family() == Address::Family::Ipv6) mgids.insert(mgids.begin(), group.gid());
  return mgids;
}

class Inquiry {
 public:
  Inquiry(const SubnetQuestion& question, SubnetEvidence& evidence)
      : question_(question),
        evidence_(evidence),
        partition_(partition_of(question, evidence.port)),
        management_(evidence.port, question.timeout) {}

  void run() {
    if (evidence_.port.state != PortState::Down && !evidence_.link) evidence_.link = management_.link();
    if (evidence_.port.state != PortState::Active) return;
    if (question_.survey) list_groups();
    if (!find_partition(evidence_.port.pkeys, partition_)) return;
    if (question_.group) ask_about_group();
    const bool ip_group_missing =
        evidence_.group && evidence_.group->answer.is_none() && !is_mgid(*question_.group);
    const bool implied = !question_.group && question_.partition && (question_.survey || !question_.peer);
    if (ip_group_missing || implied || question_.explains_join)
      evidence_.broadcast = ask_about(broadcast_mgid(partition_));
    if (question_.peer && may_ask()) ask_about_peer(*question_.peer);
  }

 private:
  bool may_ask() const { return evidence_.manager_answers.value_or(true); }

  template <class Record>
  Answer<Record> heard(Answer<Record> answer) {
    if (answer.state != AnswerState::NotSent) evidence_.manager_answers = answer.state != AnswerState::Silent;
    if (answer.state == AnswerState::Silent) evidence_.manager_problem = answer.problem;
    return answer;
  }

  void list_groups() {
    evidence_.groups = heard(management_.groups(std::nullopt));
    if (evidence_.groups->state != AnswerState::CutShort) return;
    // One partition's groups may fit where all of them did not.
    Answer<GroupRecord> all{AnswerState::Complete};
    const std::vector<Pkey>& table = evidence_.port.pkeys;
    for (std::size_t slot = 0; slot < table.size(); ++slot) {
      if (find_partition(table, table[slot]) != slot) continue;
      const Answer<GroupRecord> part = heard(management_.groups(table[slot]));
      if (part.state != AnswerState::Complete && part.state != AnswerState::CutShort) return;
      all.records.insert(all.records.end(), part.records.begin(), part.records.end());
      if (part.state == AnswerState::CutShort) {
        all.state = part.state;
        all.problem = part.problem + " of partition " + table[slot].text();
      }
    }
    evidence_.groups = std::move(all);
  }

  std::optional<GroupEvidence> ask_about(const Gid& mgid) {
    if (!may_ask()) return std::nullopt;
    return GroupEvidence{mgid, heard(management_.group(mgid))};
  }

  void ask_about_group() {
    for (const Gid& mgid : possible_mgids(question_, partition_)) {
      std::optional<GroupEvidence> group = ask_about(mgid);
      const bool settled = !group || !group->answer.is_none();
      if (settled || !evidence_.group) evidence_.group = std::move(group);
      if (settled) return;
    }
  }

  void ask_about_peer(const SubnetPeer& peer) {
    evidence_.path = heard(management_.path(peer, partition_));
    if (!evidence_.path->is_none() || evidence_.path->unknown_gid) return;
    evidence_.peer_node = heard(management_.node(peer));
    const NodeRecord* node = evidence_.peer_node->first();
    if (node != nullptr || peer.lid) {
      evidence_.peer_pkeys = management_.pkeys_of(node != nullptr ? node->lid : *peer.lid);
    }
    if (node != nullptr || !peer.lid) {
      evidence_.peer_guid = node != nullptr ? node->port_guid : peer.guid();
    } else if (evidence_.peer_pkeys->state == AnswerState::Complete) {
      evidence_.peer_guid = management_.guid_of(*peer.lid);
    }
  }

  const SubnetQuestion& question_;
  SubnetEvidence& evidence_;
  Pkey partition_;
  Management management_;
};

}  // namespace

Pkey partition_of(const SubnetQuestion& question, const SubnetPort& port) {
  if (question.partition) return *question.partition;
  if (const auto carried = question.group ? partition_in(question.group->gid()) : std::nullopt)
    return *carried;
  return !port.pkeys.empty() && port.pkeys.front().is_valid() ? port.pkeys.front() : Pkey{};
}

SubnetEvidence gather_subnet(const SubnetQuestion& question) {
  SubnetEvidence evidence{find_subnet_port(question.device, question.port)};
  if (const auto& link = evidence.port.link; link && evidence.port.state != PortState::Down)
    evidence.link = {.state = AnswerState::Complete, .records = {*link}};
  try {
    Inquiry(question, evidence).run();
  } catch (const Failure& failure) {
    evidence.cannot_ask = failure.finding();
  }
  return evidence;
}

}  // namespace cm
