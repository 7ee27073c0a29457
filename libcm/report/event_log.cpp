#include "report/event_log.hpp"

#include <fmt/chrono.h>
#include <fmt/format.h>

#include <cmath>
#include <ctime>
#include <nlohmann/json.hpp>

#include "core/text.hpp"
#include "report/json.hpp"
#include "report/text.hpp"

namespace cm {
namespace {

// Inside a string its quotes would be escaped.
constexpr std::string_view start_of_an_event = R"({"time":)";
constexpr double longest_event_seconds = 1e9;

std::optional<WallTime> wall_time_of(const Json& event, const char* name) {
  const auto found = event.find(name);
  if (found == event.end() || !found->is_string()) return std::nullopt;
  const auto& text = found->get_ref<const std::string&>();
  std::tm parts{};
  const char* rest = strptime(text.c_str(), "%Y-%m-%dT%H:%M:%S", &parts);
  if (rest == nullptr || parts.tm_year < 70 || parts.tm_year > 300) return std::nullopt;
  const std::string_view fraction = rest;
  const std::optional<std::uint64_t> ms = fraction == "Z" ? 0
                                          : fraction.size() == 5 && fraction[0] == '.' && fraction[4] == 'Z'
                                              ? parse_unsigned(fraction.substr(1, 3))
                                              : std::nullopt;
  if (!ms) return std::nullopt;
  return std::chrono::system_clock::from_time_t(timegm(&parts)) + std::chrono::milliseconds(*ms);
}

std::string text_in(const Json& event, const char* name) {
  const auto found = event.find(name);
  return found != event.end() && found->is_string() ? found->get<std::string>() : "";
}

double number_in(const Json& event, const char* name, double otherwise) {
  const auto found = event.find(name);
  return found != event.end() && found->is_number() ? found->get<double>() : otherwise;
}

std::optional<LoggedEvent> event_of(const Json& json) {
  const std::string kind = text_in(json, "event");
  const std::optional<WallTime> started = wall_time_of(json, "started");
  const double length = number_in(json, "length_seconds", -1);
  if ((kind != "raised" && (kind != "cleared" || length < 0)) || !started || length > longest_event_seconds ||
      !json.contains("finding") || text_in(json, "id").empty())
    return std::nullopt;
  return LoggedEvent{
      .is_raised = kind == "raised",
      .id = text_in(json, "id"),
      .started = *started,
      .length_seconds = length >= 0 ? std::optional(length) : std::nullopt,
      .noticed = wall_time_of(json, "noticed").value_or(*started),
      .episodes = static_cast<std::uint32_t>(std::clamp(number_in(json, "episodes", 1), 1.0, 1e9)),
      .reporter = text_in(json, "reporter"),
      .finding = finding_from_json(json["finding"])};
}

}  // namespace

WallTime LoggedEvent::ended() const {
  return started + std::chrono::milliseconds(std::llround(1000 * length_seconds.value_or(0)));
}

std::string utc_text(WallTime time) {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(time);
  return fmt::format("{:%FT%T}.{:03}Z", fmt::gmtime(std::chrono::system_clock::to_time_t(seconds)),
                     (time - seconds) / std::chrono::milliseconds(1));
}

std::string length_text(double seconds) {
  const long long whole = std::llround(seconds);
  if (whole < 120) return fmt::format("{:.1f} s", seconds);
  return whole < 7200 ? fmt::format("{} min {} s", whole / 60, whole % 60)
                      : fmt::format("{} h {} min", whole / 3600, whole / 60 % 60);
}

std::string event_json_line(const LoggedEvent& event) {
  Json json{{"time", utc_text(event.time())},
            {"event", event.is_raised ? "raised" : "cleared"},
            {"log", event_log_version},
            {"id", event.id},
            {"started", utc_text(event.started)}};
  // As an outage of a mesh has them.
  Finding finding = event.finding;
  if (finding.cause == cause::outage) finding.evidence.push_back({"started", utc_text(event.started)});
  if (event.length_seconds) {
    const double length = std::round(*event.length_seconds * 1000) / 1000;
    json["length_seconds"] = length;
    if (finding.cause == cause::outage) finding.evidence.push_back({"length_seconds", length});
  }
  json["episodes"] = event.episodes;
  json["noticed"] = utc_text(event.noticed);
  json["reporter"] = event.reporter;
  json["finding"] = json_of(finding);
  return to_json_line(json) + '\n';
}

std::string event_text_line(const LoggedEvent& event) {
  Finding finding = event.finding;
  if (!finding.endpoints.empty()) finding.hosts = finding.endpoints;
  const std::string head =
      fmt::format("{} {} {}: {}", utc_text(event.time()), event.is_raised ? "raised " : "cleared",
                  name_of(finding.severity), finding_title(finding));
  if (event.is_raised)
    return printable(fmt::format("{}: {} Fix: {}", head, finding.message, finding.fix)) + '\n';
  return printable(fmt::format("{}, after {}{} since {}: {}", head,
                               length_text(event.length_seconds.value_or(0)),
                               event.episodes > 1 ? fmt::format(" and {} episodes", event.episodes) : "",
                               utc_text(event.started), finding.message)) +
         '\n';
}

bool is_event_log(std::string_view text) {
  constexpr std::size_t looked_at = 1 << 20;
  return text.substr(0, looked_at).find(start_of_an_event) != std::string_view::npos;
}

EventLog read_event_log(std::string_view text) {
  EventLog log;
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  for (std::size_t number = 1; !text.empty(); ++number) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    // The other lines are the watch's notices, if its stderr went to the same place.
    if (line.find('{') == std::string_view::npos && line.find('}') == std::string_view::npos) continue;
    const std::size_t start = line.rfind(start_of_an_event);
    std::optional<LoggedEvent> event;
    double version = 0;
    try {
      const Json json = parse_json(line.substr(start == std::string_view::npos ? 0 : start));
      version = json.is_object() ? number_in(json, "log", 0) : 0;
      if (version == event_log_version) event = event_of(json);
    } catch (const Failure&) {
      event.reset();
    }
    if (version > event_log_version) {
      fail(error(cause::bad_argument,
                 fmt::format("Line {} is of version {:g} of the event log, and this release reads {}.",
                             number, version, event_log_version),
                 "Read it with the release that wrote it."));
    }
    if (!event || line.find('{') < start) log.damaged_lines.push_back(number);
    if (event) log.events.push_back(std::move(*event));
  }
  return log;
}

}  // namespace cm
