// The providers, by name.
#pragma once

#include "node/event_loop.hpp"
#include "node/provider.hpp"

namespace cm {

/// "cma", "scm" or "ip", from a name or an alias in any case. Throws `bad_argument`, listing them, for
/// another.
std::string provider_name(const std::string& given);

/// `name` is one that `provider_name` returns.
std::unique_ptr<Provider> make_provider(const std::string& name, EventLoop& loop);

std::unique_ptr<Provider> make_cma_provider(EventLoop& loop);
std::unique_ptr<Provider> make_scm_provider(EventLoop& loop);
std::unique_ptr<Provider> make_ip_provider(EventLoop& loop);

}  // namespace cm
