#include "mesh/control/meeting.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <list>

#include "core/exhaustion.hpp"
#include "core/random.hpp"
#include "core/text.hpp"

namespace cm {
namespace {

constexpr Duration first_wait = 60s;
constexpr Duration straggler_wait = 15s;
constexpr Duration pause_between_calls = 100ms;
constexpr std::size_t most_strangers = 256;

// FNV-1a, since it must come out the same on every host and in every release.
std::uint64_t digest_of(const std::string& text) {
  std::uint64_t digest = 0xcbf29ce484222325;
  for (const char letter : text) digest = (digest ^ static_cast<unsigned char>(letter)) * 0x100000001b3;
  return digest;
}

std::uint64_t digest_of(const MeshOptions& options) {
  std::string text = options.provider + '\n' + (options.group ? options.group->text() : "");
  for (const std::uint8_t tos : options.classes) text += tos != 0 ? fmt::format(" {}", tos) : "";
  for (const Check check : options.only) text += fmt::format(" c{}", static_cast<int>(check));
  text +=
      fmt::format("\n{} {} {} {} {}", options.expected_mtu.value_or(0), options.duration.value_or(0s) / 1ms,
                  static_cast<int>(options.pairing.mode), options.pairing.sample, options.max_loss);
  if (options.partitions) text += " partitions";
  if (options.multicast) text += " multicast";
  for (const Host& host : options.hosts) text += '\n' + lower_case(host.name);
  return digest_of(text);
}

// The digest cannot grow without shutting out the first release, so a new option that changes the plan goes
// here. Hosts may name one port differently, or find one partition at different indexes.
std::vector<control::Term> terms_of(const MeshOptions& options) {
  std::string rails;
  for (const Host& host : options.hosts) {
    const bool all = std::ranges::any_of(host.rails, &Rail::is_all);
    rails += all ? "all " : fmt::format("{} ", std::max<std::size_t>(host.rails.size(), 1));
  }
  const MulticastOptions multicast = options.multicast.value_or(MulticastOptions());
  std::string groups;
  for (const ListedGroup& group : multicast.groups) groups += group.text() + '\n';
  std::string roles;
  for (const Host& host : options.multicast ? options.hosts : std::span<const Host>())
    roles += fmt::format("{:d}{:d}", sends_multicast(host), receives_multicast(host));
  const PkeyChoice& pkey = options.pkey;
  return {
      {"list of groups", std::to_string(digest_of(groups))},
      {"multicast= in the host file", std::to_string(digest_of(roles))},
      {"--rate", fmt::format("{:g} {}", multicast.rate.per_second, static_cast<int>(multicast.rate.unit))},
      {"--size", std::to_string(multicast.size.value_or(0))},
      {"--expect-join", std::to_string(multicast.expected_join.value_or(0s) / 1us)},
      {"--flows", std::to_string(options.flows)},
      {"--rails, or rails= in the host file,", std::to_string(digest_of(rails))},
      {"--expect-speed", fmt::format("{:g}", options.expected_gbps.value_or(0))},
      {"--expect-rails", std::to_string(options.expected_rails.value_or(0))},
      {"--expect-rtt", fmt::format("{:g}", options.expected_rtt_us.value_or(0))},
      {"--load", options.load ? "yes" : ""},
      {"--expect-rate", fmt::format("{:g}", options.expected_rate_gbps.value_or(0))},
      {"--lossless", options.lossless ? "yes" : ""},
      {"--no-trace", options.skips_traces ? "yes" : ""},
      {"--strict", options.strict ? "yes" : ""},
      {"--isolate", options.partitions ? options.partitions->isolated_label : ""},
      {"--peers", options.partitions ? std::to_string(options.partitions->peers) : ""},
      {"--partition", pkey.partition ? std::to_string(pkey.partition->partition()) : ""}};
}

const char* fix_for_refusal(const std::string& refusal) {
  return refusal.starts_with("it calls from")
             ? "Give a host that has several addresses its control=ADDRESS in the host file."
             : "Run the same command on every host, with the same host file.";
}

class Reception {
 public:
  Reception(EventLoop& loop, const MeshOptions& options, Directory& directory)
      : loop_(loop),
        options_(options),
        directory_(directory),
        digest_(digest_of(options)),
        acceptor_(loop, std::nullopt, options.port,
                  [this](std::unique_ptr<Stream> stream) { on_call(std::move(stream)); }) {
    attendance_.token = random_word();
    attendance_.members.resize(directory.size());
  }

  Attendance run(const MeshProgress& progress) {
    require_spare_descriptors();
    const TimePoint began = Clock::now();
    TimePoint deadline = deadline_after(began, options_.wait.value_or(first_wait));
    while (present_ < directory_.size()) {
      progress(fmt::format("waiting for hosts: {} of {} are here", present_, directory_.size()));
      const std::uint32_t before = present_;
      if (!loop_.run_until([&] { return present_ > before; }, deadline)) break;
      if (!options_.wait) deadline = Clock::now() + straggler_wait;
    }
    // A call that could not be taken is not the caller's fault.
    if (present_ < directory_.size()) require_spare_descriptors();
    report_absent(Clock::now() - began);
    return std::move(attendance_);
  }

 private:
  using Callers = std::list<std::unique_ptr<Connection>>;

  void on_call(std::unique_ptr<Stream> stream) {
    if (callers_.size() >= directory_.size() + most_strangers) callers_.pop_front();
    const auto caller = callers_.emplace(callers_.end());
    *caller = std::make_unique<Connection>(loop_, std::move(stream), options_.timeout,
                                           [this, caller] { on_news(caller); });
  }

  void on_news(Callers::iterator caller) {
    Connection& connection = **caller;
    const std::optional<control::Message> message = connection.take();
    const auto* join = message ? std::get_if<control::Join>(&*message) : nullptr;
    if (join == nullptr) {
      callers_.erase(caller);
      return;
    }
    const std::optional<std::uint32_t> host = directory_.find(join->host);
    const control::Welcome answer = judge(*join, host, connection.remote_address());
    connection.send(answer);
    if (answer.refusal.empty()) {
      connection.admit(2 * options_.timeout);
      if (!attendance_.members[*host]) ++present_;
      attendance_.members[*host] = std::move(*caller);
    } else if (host && join->run_id == options_.run_id) {
      refusals_[*host] = answer.refusal;
    }
    callers_.erase(caller);
  }

  control::Welcome judge(const control::Join& join, std::optional<std::uint32_t> host, const Address& from) {
    if (join.run_id != options_.run_id) return {"the leader is in another run (--run-id)", true};
    if (join.protocol != control::version) return {"it speaks another version of the control protocol"};
    if (!host || join.digest != digest_)
      return {"its host list, or an option that says what to test, is not the leader's"};
    for (const control::Term& term : join.terms) {
      const auto own = std::ranges::find(terms_, term.name, &control::Term::name);
      if (own != terms_.end() && own->value != term.value)
        return {fmt::format("its {} is not the leader's", own->name)};
    }
    directory_.look_up(*host, from);
    if (!directory_.lists(*host, from)) {
      if (directory_.is_looking_up(*host)) return {"the leader's name server has not answered for it", true};
      return {fmt::format("it calls from {}, which is not its address on the leader's list", from.text())};
    }
    const auto& known = attendance_.members[*host];
    if (*host == directory_.self() || (known && !known->is_broken()))
      return {"another process is that host already", true};
    return {.token = attendance_.token};
  }

  void report_absent(Duration waited) {
    std::vector<std::string> absent;
    for (std::uint32_t host = 0; host < directory_.size(); ++host) {
      if (attendance_.members[host] || host == directory_.self()) continue;
      const std::string& name = directory_[host].name;
      if (const auto refusal = refusals_.find(host); refusal != refusals_.end()) {
        attendance_.findings.push_back(
            error(cause::host_missing, fmt::format("A host called but was refused: {}.", refusal->second),
                  fix_for_refusal(refusal->second))
                .on({name}));
      } else {
        absent.push_back(name);
      }
    }
    if (absent.empty()) return;
    attendance_.findings.push_back(
        error(cause::host_missing,
              fmt::format("{} did not join within {:.0f} s, so {} pairs are untested.", list_of(absent),
                          to_seconds(waited), absent.size() == 1 ? "its" : "their"),
              fmt::format("Check that the command runs there, and can reach TCP port {} of {}. With control= "
                          "addresses on a "
                          "management network, a host whose fabric is broken can still join and say why.",
                          options_.port, directory_[directory_.self()].name))
            .on(absent));
  }

  EventLoop& loop_;
  const MeshOptions& options_;
  Directory& directory_;
  const std::uint64_t digest_;
  const std::vector<control::Term> terms_ = terms_of(options_);
  Attendance attendance_;
  std::uint32_t present_ = 1;
  std::map<std::uint32_t, std::string> refusals_;
  Callers callers_;
  Acceptor acceptor_;
};

// Null, with `problem` set, if nobody answered.
std::unique_ptr<Stream> dial(EventLoop& loop, const std::optional<Address>& source, const Address& leader,
                             std::uint16_t port, TimePoint deadline, std::string& problem) {
  auto stream = std::make_unique<Stream>(loop);
  std::optional<int> result;
  stream->connect(source, leader, port, [&](int error_number) { result = error_number; });
  loop.run_until([&] { return result.has_value(); }, deadline);
  if (result == 0) return stream;
  if (result || problem.empty()) problem = lower_case(error_text(result.value_or(ETIMEDOUT)));
  return nullptr;
}

}  // namespace

Attendance gather_members(EventLoop& loop, const MeshOptions& options, Directory& directory,
                          const MeshProgress& progress) {
  for (std::uint32_t host = 0; host < directory.size(); ++host) directory.look_up(host);
  directory.await_lookups(loop, 1s);
  return Reception(loop, options, directory).run(progress);
}

Admission call_leader(EventLoop& loop, const MeshOptions& options, Directory& directory) {
  const Host& leader = directory[directory.leader()];
  std::vector<Address> addresses = directory.control_addresses(directory.leader());
  if (addresses.empty()) addresses = resolve_name(leader.control.empty() ? leader.name : leader.control);
  const Duration wait = options.wait.value_or(first_wait);
  const TimePoint deadline = deadline_after(Clock::now(), wait);
  const Connection::Frame join = Connection::frame_of(control::Join{.run_id = options.run_id,
                                                                    .host = directory[directory.self()].name,
                                                                    .digest = digest_of(options),
                                                                    .terms = terms_of(options)});
  std::string problem;
  for (std::size_t attempt = 0; Clock::now() < deadline && !loop.interrupted(); ++attempt) {
    if (attempt > 0) loop.run_for(pause_between_calls * std::min<std::size_t>(attempt, 5));
    const Address& address = addresses[attempt % addresses.size()];
    auto stream = dial(loop, directory.control_source(address), address, options.port,
                       std::min(deadline, Clock::now() + options.timeout), problem);
    if (!stream) continue;
    auto connection = std::make_unique<Connection>(loop, std::move(stream), options.timeout);
    // The leader may be busy with the diagnosis for a good while.
    connection->admit(30s + 2 * options.timeout);
    connection->send(join);
    loop.run_until([&] { return connection->has_news(); },
                   std::max(deadline, Clock::now() + options.timeout));
    const std::optional<control::Message> message = connection->take();
    const auto* welcome = message ? std::get_if<control::Welcome>(&*message) : nullptr;
    if (welcome != nullptr && welcome->refusal.empty()) return {welcome->token, std::move(connection)};
    problem = welcome != nullptr ? welcome->refusal : "what listens there is not a leader that takes calls";
    if (welcome == nullptr || welcome->may_retry) continue;
    fail(error(cause::parameter_mismatch,
               fmt::format("The leader, {}, refused this host: {}.", leader.name, problem),
               fix_for_refusal(problem)));
  }
  if (loop.interrupted()) fail(was_interrupted());
  fail(error(cause::host_missing,
             fmt::format("The leader, {}, could not be joined on TCP port {} within {:g} s: {}.", leader.name,
                         options.port, to_seconds(wait), problem),
             "Check that the command runs there, or let another host lead with --leader.")
           .on({leader.name}));
}

}  // namespace cm
