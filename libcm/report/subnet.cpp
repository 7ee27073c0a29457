#include "report/subnet.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "core/text.hpp"
#include "report/info.hpp"

namespace cm {
namespace {

const LinkRecord* link_of(const SubnetEvidence& evidence) {
  return evidence.link ? evidence.link->first() : nullptr;
}

const GroupEvidence* asked_group(const SubnetEvidence& evidence) {
  return evidence.group ? &*evidence.group : evidence.broadcast ? &*evidence.broadcast : nullptr;
}

std::string rate_text(std::optional<double> gbps) {
  return gbps ? fmt::format("{:g} Gb/s", *gbps) : "unknown rate";
}

std::string record_text(const GroupRecord& group) {
  return fmt::format("{}  MLID {:#06x}, pkey {}, MTU {}, {}, Q_Key {:#010x}, SL {}", group.mgid.text(),
                     group.mlid, group.pkey.text(), group.mtu, rate_text(group.rate_gbps), group.qkey,
                     group.service_level);
}

std::string record_text(const PathRecord& path) {
  return fmt::format("to LID {} ({}), pkey {}, MTU {}, {}, SL {}", path.destination_lid,
                     path.destination.text(), path.pkey.text(), path.mtu, rate_text(path.rate_gbps),
                     path.service_level);
}

std::string row(std::string_view name, const std::string& value) {
  return fmt::format("{:<12}{}\n", name, printable(value));
}

template <class Record>
std::string rows(std::string_view name, const Answer<Record>& answer) {
  std::string text;
  for (const Record& record : answer.records) text += row(std::exchange(name, ""), record_text(record));
  if (answer.state != AnswerState::Complete) {
    text +=
        row(name, fmt::format("{}: {}", answer.records.empty() ? "unknown" : "incomplete", answer.problem));
  }
  return answer.is_none() ? row(name, "none") : text;
}

template <class Record>
Json with_link_fields(Json object, const Record& record) {
  object["pkey"] = record.pkey.text();
  object["mtu"] = record.mtu;
  if (record.rate_gbps) object["rate_gbps"] = *record.rate_gbps;
  object["sl"] = record.service_level;
  return object;
}

Json record_json(const GroupRecord& group) {
  return with_link_fields(
      {{"mgid", group.mgid.text()}, {"mlid", group.mlid}, {"qkey", fmt::format("{:#010x}", group.qkey)}},
      group);
}

Json record_json(const PathRecord& path) {
  return with_link_fields({{"lid", path.destination_lid}, {"gid", path.destination.text()}}, path);
}

// `exists` is left out, with everything else, when the manager did not say.
template <class Record>
Json lookup_json(const Answer<Record>& answer) {
  Json object = answer.first() != nullptr ? record_json(*answer.first()) : Json::object();
  if (answer.state == AnswerState::Complete) object["exists"] = !answer.is_none();
  return object;
}

Json port_json(const SubnetEvidence& evidence) {
  const SubnetPort& port = evidence.port;
  Json object{{"device", port.device},
              {"port", port.number},
              {"port_state", name_of(port.state)},
              {"port_guid", fmt::format("{:#018x}", port.guid())},
              {"lid", port.lid}};
  if (port.state != PortState::Down) object["rate_gbps"] = port.rate_gbps;
  if (const LinkRecord* link = link_of(evidence)) {
    object["width"] = link->lanes;
    object["active_mtu"] = link->mtu;
  }
  object["pkeys"] = pkeys_json(port.pkeys);
  return object;
}

}  // namespace

std::string subnet_text(const SubnetEvidence& evidence) {
  const SubnetPort& port = evidence.port;
  std::string text = row("port", fmt::format("{}, {}, LID {}, GUID {:#018x}", port.name(),
                                             name_of(port.state), port.lid, port.guid()));
  if (const LinkRecord* link = link_of(evidence)) {
    text += row("link", fmt::format("{}X, {}, MTU {}", link->lanes, rate_text(port.rate_gbps), link->mtu));
  } else if (port.state != PortState::Down) {
    text += row("link", rate_text(port.rate_gbps));
  }
  const char* heard = !evidence.manager_answers   ? "not asked"
                      : *evidence.manager_answers ? "answers"
                                                  : "silent";
  text += row("manager", port.manager_lid == 0 ? "none" : fmt::format("LID {}, {}", port.manager_lid, heard));
  text += row("partitions", describe_pkeys(port.pkeys));
  if (evidence.groups) text += rows("groups", *evidence.groups);
  if (const GroupEvidence* group = asked_group(evidence)) text += rows("group", group->answer);
  if (evidence.path) text += rows("path", *evidence.path);
  return text;
}

std::string subnet_json(const SubnetCheck& check, const RunResult& run) {
  Json document = json_of(run);
  if (!check.evidence) return to_json_text(document);
  const SubnetEvidence& evidence = *check.evidence;
  document["port"] = port_json(evidence);
  if (evidence.port.manager_lid != 0) document["manager"]["lid"] = evidence.port.manager_lid;
  if (evidence.manager_answers) document["manager"]["answers"] = *evidence.manager_answers;
  if (evidence.groups) {
    const bool complete = evidence.groups->state == AnswerState::Complete;
    document["groups_complete"] = complete;
    if (complete) document["groups"] = Json::array();
    for (const GroupRecord& group : evidence.groups->records)
      document["groups"].push_back(record_json(group));
  }
  if (const GroupEvidence* group = asked_group(evidence)) {
    document["group"] = lookup_json(group->answer);
    document["group"]["mgid"] = group->mgid.text();
  }
  if (evidence.path) document["path"] = lookup_json(*evidence.path);
  return to_json_text(document);
}

}  // namespace cm
