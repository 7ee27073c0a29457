// A peer's private data, and the checks that then act on it.
#include "../unit/node_samples.hpp"
#include "core/mtu.hpp"
#include "fuzz.hpp"
#include "node/verify.hpp"

void cm::fuzz::check(std::string_view input) {
  const std::optional<Hello> hello = Hello::decode(input);
  if (!hello) return;
  const std::string bytes = hello->encode();
  require(input.size() >= bytes.size(), "a hello that is cut short is refused");
  require(Hello::decode(bytes) == hello, "it survives a round trip");
  require(input.substr(8, 34) == bytes.substr(8, 34), "its numbers are read exactly");
  require(!hello->pkey || hello->pkey->is_valid(), "an empty pkey is no pkey");

  const NodeConfig config = samples::config_for(Role::DatagramClient);
  PathFacts facts = samples::facts_on();
  facts.peer = hello;
  const std::uint32_t mtu = agreed_mtu(config.plan, *facts.port, hello);
  require(is_rdma_mtu(mtu) && mtu <= facts.port->active_mtu, "the agreed MTU is one that the port has");
  const bool accepted = samples::refusal_of([&] { check_peer(config, facts); }).cause == "none";
  require(!accepted || !hello->plan.is_test() ||
              (hello->plan.size == config.plan.size && hello->plan.count == config.plan.count),
          "a test with another size or count is refused");
  require(explain_rejection(config, facts).severity == Severity::Error, "any rejection is an error");
}
