#include "diagnosis/subnet.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/cause.hpp"
#include "core/mtu.hpp"
#include "diagnosis/group_advice.hpp"
#include "diagnosis/partition_lines.hpp"

namespace cm {
namespace {

constexpr char reload[] = "then reload opensm (SIGHUP).";

// partitions.conf names a partition without the membership bit.
std::string conf_name(Pkey pkey) {
  return Pkey{pkey.partition()}.text();
}

class Judgement {
 public:
  Judgement(const SubnetQuestion& question, const SubnetEvidence& evidence)
      : question_(question),
        evidence_(evidence),
        port_(evidence.port),
        partition_(partition_of(question, evidence.port)),
        link_(evidence.link ? evidence.link->first() : nullptr) {}

  Findings run() && {
    if (port_.state != PortState::Active)
      return {inactive_port(port_.name(), Transport::InfiniBand, port_.state)};
    if (evidence_.manager_answers == false)
      add(manager_gone(port_.name(), port_.manager_lid, evidence_.manager_problem));
    const bool member = check_membership();
    if (member && evidence_.cannot_ask) add(could_not_ask());
    if (evidence_.broadcast) check_broadcast(*evidence_.broadcast);
    if (evidence_.group) check_group(*evidence_.group);
    if (evidence_.path && usable(*evidence_.path, "the path to " + question_.peer->text())) check_path();
    check_port_mtu();
    if (evidence_.groups) {
      const bool partial = evidence_.groups->state == AnswerState::CutShort;
      usable(*evidence_.groups, "the list of groups", partial ? Severity::Warning : Severity::Error);
    }
    if (question_.device.empty() && !port_.others.empty())
      add(first_of_several_ports(port_.name(), port_.others));
    return std::move(findings_);
  }

 private:
  void add(Finding finding) { findings_.push_back(std::move(finding)); }

  Finding could_not_ask() const {
    Finding finding = *evidence_.cannot_ask;
    const std::string topic = question_.group  ? "the group " + question_.group->text()
                              : question_.peer ? "the path to " + question_.peer->text()
                                               : "its groups";
    finding.message = fmt::format("Could not ask the subnet manager about {}. {}", topic, finding.message);
    return finding;
  }

  // False, with a finding, unless the answer is whole.
  template <class Record>
  bool usable(const Answer<Record>& answer, const std::string& topic, Severity severity = Severity::Error) {
    if (answer.state == AnswerState::Complete) return true;
    if (answer.state == AnswerState::Silent) return false;  // That is `no_subnet_manager`.
    add((severity == Severity::Error ? error : warning)(
        cause::subnet_query_failed,
        fmt::format("The subnet manager gave no full answer about {}: {}.", topic, answer.problem),
        answer.state == AnswerState::CutShort ? "Ask about one group at a time, with --group."
                                              : "Try again, and read the manager's log (opensm.log)."));
    return false;
  }

  bool check_membership() {
    if (find_partition(port_.pkeys, partition_)) return true;
    add(not_a_member(port_.name(), fmt::format("{:#018x}", port_.guid()), port_.pkeys));
    return false;
  }

  Draft not_a_member(const std::string& who, const std::string& guid,
                     std::optional<std::span<const Pkey>> table) const {
    Draft finding =
        error(cause::pkey_missing,
              fmt::format("{} is not in partition {}{}.", who, partition_.text(),
                          table ? "; its pkey table is: " + describe_pkeys(*table) : ""),
              fmt::format("Add {} to partition {} in partitions.conf, {}",
                          guid.empty() ? "its port GUID, which `ibstat` shows there," : '`' + guid + "=full`",
                          conf_name(partition_), reload))
            .with("partition", partition_.text());
    if (table) finding.evidence.push_back({"pkey_table", describe_pkeys(*table)});
    return finding;
  }

  void check_broadcast(const GroupEvidence& broadcast) {
    const std::string name =
        fmt::format("broadcast group {} of partition {}", broadcast.mgid.text(), partition_.text());
    if (!usable(broadcast.answer, "the " + name)) return;
    if (const GroupRecord* record = broadcast.answer.first()) return check_fit(*record, name);
    // A path needs no group, so a question about a peer does not fail for the lack of one.
    add((question_.peer && !question_.group ? warning : error)(
            cause::group_missing, fmt::format("The {} does not exist, so IPoIB cannot work in it.", name),
            fmt::format("Add the `ipoib` flag to partition {} in partitions.conf, {}", conf_name(partition_),
                        reload))
            .with("mgid", broadcast.mgid.text()));
  }

  void check_group(const GroupEvidence& group) {
    const std::string mgid = group.mgid.text();
    const std::string asked = question_.group->text();
    const std::string name = asked == mgid ? "group " + mgid : fmt::format("group {} (MGID {})", asked, mgid);
    if (!usable(group.answer, "the " + name)) return;
    if (const GroupRecord* record = group.answer.first()) {
      if (!question_.partition || record->pkey.partition() == partition_.partition())
        return check_fit(*record, name);
      return add(
          error(cause::pkey_mismatch,
                fmt::format("The {} is in partition {}, not in {}.", name, record->pkey.text(),
                            partition_.text()),
                fmt::format("Use `--partition {}`, or move the group's `mgid=` line in partitions.conf.",
                            record->pkey.text()))
              .with("group_pkey", record->pkey.text())
              .with("partition", partition_.text()));
    }
    if (evidence_.broadcast && evidence_.broadcast->answer.is_none())
      return;  // Already named, and the cause.
    add(error(cause::group_missing,
              fmt::format("The {} does not exist in any partition of {}.", name, port_.name()),
              fmt::format("The first join creates it. For it to be there before that, add the line "
                          "`mgid={},` to partition {} in "
                          "partitions.conf, {}",
                          mgid, conf_name(partition_), reload))
            .with("mgid", mgid));
  }

  void check_fit(const GroupRecord& group, const std::string& name) {
    // One line mends both the MTU and the rate.
    const auto advise = [&](Finding finding, std::uint32_t mtu) {
      GroupRecord wanted = group;
      wanted.mtu = std::bit_ceil(std::clamp(mtu, mtu_bytes(1), largest_rdma_mtu));
      wanted.rate_gbps = std::min(group.rate_gbps.value_or(port_.rate_gbps), port_.rate_gbps);
      add(with_group_advice(std::move(finding), wanted));
    };
    const auto mtu_fault = [&](const std::string& limit, const std::string& fix) -> Draft {
      return error(cause::group_mtu,
                   fmt::format("The {} has an MTU of {} bytes, {}.", name, group.mtu, limit), fix)
          .with("mgid", group.mgid.text())
          .with("group_mtu", group.mtu);
    };
    const std::uint32_t usable_mtu = link_ != nullptr ? std::min(link_->mtu, group.mtu) : group.mtu;
    if (usable_mtu < group.mtu) {
      advise(
          mtu_fault(fmt::format("above the {} of {}, which therefore cannot join", usable_mtu, port_.name()),
                    fmt::format("If the link should carry {}, raise the MTU of its switch port. Otherwise "
                                "lower the group's.",
                                group.mtu))
              .with("port_mtu", usable_mtu),
          usable_mtu);
    } else if (group.mtu < question_.message_size) {
      advise(mtu_fault(fmt::format("below the {} that are sent", question_.message_size),
                       fmt::format("Send at most {} bytes, or raise the group's MTU.", group.mtu))
                 .with("message_size", question_.message_size),
             question_.message_size);
    } else if (const std::uint32_t expected = question_.expected_mtu.value_or(0); group.mtu < expected) {
      advise(mtu_fault(fmt::format("below the expected {}", expected), "").with("expected_mtu", expected),
             expected);
    }
    if (group.rate_gbps && *group.rate_gbps > port_.rate_gbps) {
      advise(error(cause::group_rate,
                   fmt::format(
                       "The {} runs at {:g} Gb/s, above the {:g} Gb/s{} of {}, which therefore cannot join.",
                       name, *group.rate_gbps, port_.rate_gbps,
                       link_ != nullptr ? fmt::format(" ({}X)", link_->lanes) : "", port_.name()),
                   "If the link should be wider or faster, find it with `iblinkinfo` and check its cable. "
                   "Otherwise lower the group's rate.")
                 .with("mgid", group.mgid.text())
                 .with("group_rate_gbps", *group.rate_gbps)
                 .with("port_rate_gbps", port_.rate_gbps),
             usable_mtu);
    }
  }

  void check_port_mtu() {
    const bool needed = question_.expected_mtu || evidence_.group || evidence_.broadcast;
    if (evidence_.link && link_ == nullptr && needed) {
      add((question_.expected_mtu ? error : warning)(
          cause::subnet_query_failed,
          fmt::format("Could not ask {} for its MTU: {}.", port_.name(), evidence_.link->problem),
          "A virtual function, or a port with an M_Key, does not tell; `fabcheck info` shows the MTU."));
    }
    if (link_ != nullptr) {
      check_expected(port_.name(), "port_mtu", link_->mtu,
                     advice_for(cause::mtu_below_expected, Transport::InfiniBand));
    }
  }

  void check_expected(const std::string& subject, const char* fact, std::uint32_t mtu,
                      const std::string& fix) {
    if (mtu >= question_.expected_mtu.value_or(0)) return;
    add(error(cause::mtu_below_expected,
              fmt::format("{} has an MTU of {} bytes, below the expected {}.", subject, mtu,
                          *question_.expected_mtu),
              fix)
            .with(fact, mtu)
            .with("expected_mtu", *question_.expected_mtu));
  }

  void check_path() {
    const PathRecord* path = evidence_.path->first();
    if (path == nullptr) return explain_no_path();
    if (link_ != nullptr && path->mtu >= link_->mtu) return;  // Then the port is the limit.
    check_expected("The path to " + question_.peer->text(), "path_mtu", path->mtu,
                   "Raise the MTU of the peer's port, or of a link between; ibtracert lists them.");
  }

  void explain_no_path() {
    const SubnetPeer& asked = *question_.peer;
    const std::optional<Answer<NodeRecord>>& lookup = evidence_.peer_node;
    const NodeRecord* node = lookup ? lookup->first() : nullptr;
    const std::string peer = node != nullptr
                                 ? fmt::format("The peer {} ({})", asked.text(), node->description)
                                 : "The peer " + asked.text();
    const std::string guid = evidence_.peer_guid ? guid_text(*evidence_.peer_guid) : "";
    const bool table_known = evidence_.peer_pkeys && evidence_.peer_pkeys->state == AnswerState::Complete;
    if (!table_known && lookup && !usable(*lookup, asked.text())) return;

    // The SA hides a port that shares no partition with this one. A full member of the default sees all.
    const bool sees_all = std::count(port_.pkeys.begin(), port_.pkeys.end(), Pkey{}) != 0;
    const bool surely_absent = evidence_.path->unknown_gid || sees_all;
    if (node == nullptr && !table_known && (surely_absent || asked.lid)) {
      Draft absent =
          error(cause::peer_unreachable, fmt::format("The subnet manager knows no {}.", asked.text()),
                "Check the number with ibstat on the peer, and see that its port is ACTIVE.");
      if (!surely_absent) absent.confidence = Confidence::Likely;
      return add(std::move(absent));
    }
    const Pkey own = port_.pkeys[*find_partition(port_.pkeys, partition_)];
    const auto both_limited = [&](const char* verb) -> Draft {
      return error(cause::pkey_both_limited,
                   fmt::format("{} {}, and {} is a limited member too ({}); two limited members cannot talk.",
                               peer, fmt::format("{} partition {}", verb, partition_.text()), port_.name(),
                               own.text()),
                   fmt::format("Make one of them a full member (`{:#018x}=full`) of partition {} in "
                               "partitions.conf, {}",
                               port_.guid(), conf_name(partition_), reload))
          .with("pkey", own.text());
    };
    if (!table_known) {
      return add(own.is_full_member() ? not_a_member(peer, guid, std::nullopt).likely()
                                      : both_limited("is at most a limited member of").likely());
    }
    const std::vector<Pkey>& table = evidence_.peer_pkeys->records;
    const std::optional<std::uint16_t> slot = find_partition(table, partition_);
    if (!slot) return add(not_a_member(peer, guid, table));
    if (!own.reaches(table[*slot])) {
      return add(both_limited("is a limited member of").with("peer_pkey", table[*slot].text()));
    }
    add(error(cause::no_route,
              fmt::format("{} shares partition {} with {}, but the subnet manager has no path to it.", peer,
                          partition_.text(), port_.name()),
              "Read the manager's log for routing errors, and check its QoS policy."));
  }

  const SubnetQuestion& question_;
  const SubnetEvidence& evidence_;
  const SubnetPort& port_;
  Pkey partition_;
  const LinkRecord* link_;
  Findings findings_;
};

}  // namespace

Finding manager_gone(const std::string& port_name, std::uint16_t manager_lid, const std::string& problem) {
  const bool is_certain = problem == manager_is_absent;
  Finding finding =
      error(cause::no_subnet_manager,
            fmt::format("{} is ACTIVE, but its subnet manager at LID {} did not answer: {}.", port_name,
                        manager_lid, problem),
            fmt::format(
                "Restart opensm, or the switch's manager, and see with `sminfo` that it answers. Ports stay "
                "active "
                "without one, but no new join or connection works.{}",
                is_certain ? ""
                           : " If it runs, it may be overloaded and dropping queries, or this port's link "
                             "may be bad: see `ibqueryerrors`."))
          .with("manager_lid", manager_lid);
  if (!is_certain) finding.confidence = Confidence::Likely;
  return finding;
}

Findings diagnose_subnet(const SubnetQuestion& question, const SubnetEvidence& evidence) {
  return Judgement(question, evidence).run();
}

}  // namespace cm
