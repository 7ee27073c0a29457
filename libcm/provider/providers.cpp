#include "provider/providers.hpp"

#include <fmt/core.h>

#include "core/text.hpp"

namespace cm {

std::string provider_name(const std::string& given) {
  std::string name = lower_case(given);
  if (name == "openib-cma") return "cma";
  if (name == "cma" || name == "scm" || name == "ip") return name;
  fail(error(
      cause::bad_argument,
      fmt::format("Unknown provider \"{}\"; the known ones are cma (or OpenIB-cma), scm and ip.", given),
      "Choose one of those."));
}

std::unique_ptr<Provider> make_provider(const std::string& name, EventLoop& loop) {
  return name == "cma"   ? make_cma_provider(loop)
         : name == "scm" ? make_scm_provider(loop)
                         : make_ip_provider(loop);
}

}  // namespace cm
