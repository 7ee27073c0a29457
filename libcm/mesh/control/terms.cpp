#include "mesh/control/terms.hpp"

#include <fmt/format.h>

#include "core/text.hpp"

namespace cm {
namespace {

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
  text += fmt::format("\n{} {} {} {} {}", options.expected_mtu.value_or(0),
                      options.watch ? 0 : options.duration.value_or(0s) / 1ms,
                      static_cast<int>(options.pairing.mode), options.pairing.sample, options.max_loss);
  if (options.partitions) text += " partitions";
  if (options.multicast) text += " multicast";
  // A watch's list changes while it runs.
  if (options.watch) return digest_of(text + " watch");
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
      {"--rails, or rails= in the host file,", options.watch ? "" : std::to_string(digest_of(rails))},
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

}  // namespace

MeetingTerms::MeetingTerms(const MeshOptions& options, Directory& directory)
    : options_(options), directory_(directory), digest_(digest_of(options)), terms_(terms_of(options)) {}

control::Join MeetingTerms::own_join() const {
  return {.run_id = options_.run_id,
          .host = directory_[directory_.self()].name,
          .digest = digest_,
          .terms = terms_};
}

control::Welcome MeetingTerms::judge(const control::Join& join, std::optional<std::uint32_t> host,
                                     const Address& from) {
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
  return {};
}

std::uint32_t MeetingTerms::shared_token() const {
  return static_cast<std::uint32_t>(digest_ ^ digest_of(options_.run_id));
}

}  // namespace cm
