#include "provider/providers.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/text.hpp"

namespace cm {
namespace {

struct KnownProvider {
  std::string_view name;
  ProviderAbilities abilities;
  std::unique_ptr<Provider> (*make)(EventLoop&);
};

constexpr KnownProvider known_providers[] = {
    {"cma",
     {.rdma = true, .connection_manager = true, .multicast = true, .connections = true},
     make_cma_provider},
    {verbs_provider, {.rdma = true, .connections = true}, make_scm_provider},
    {udp_provider, {.multicast = true}, make_ip_provider}};

const KnownProvider& find_provider(std::string_view given) {
  std::string name = lower_case(std::string(given));
  if (name == "openib-cma") name = "cma";
  for (const KnownProvider& provider : known_providers) {
    if (provider.name == name) return provider;
  }
  fail(error(
      cause::bad_argument,
      fmt::format("Unknown provider \"{}\"; the known ones are cma (or OpenIB-cma), scm and ip.", given),
      "Choose one of those."));
}

}  // namespace

std::string provider_name(const std::string& given) {
  return std::string(find_provider(given).name);
}

bool is_provider(std::string_view name) {
  return std::ranges::count(known_providers, name, &KnownProvider::name) > 0;
}

ProviderAbilities abilities_of(std::string_view name) {
  return find_provider(name).abilities;
}

std::unique_ptr<Provider> make_provider(const std::string& name, EventLoop& loop) {
  return find_provider(name).make(loop);
}

}  // namespace cm
