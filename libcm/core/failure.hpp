// Building findings, and throwing one out of a set-up step.
#pragma once

#include <cm/finding.hpp>

#include <concepts>
#include <exception>
#include <span>
#include <string_view>
#include <utility>

namespace cm {

using Findings = std::vector<Finding>;

/// The ports that a finding blames, and their hosts.
struct Culprits {
  std::vector<std::string> hosts;
  std::vector<std::string> endpoints;
};

/// A finding with chainable setters: `error(cause::loss, message, fix).with("lost", 3).likely()`.
struct Draft : Finding {
  template <std::integral Integer>
  Draft&& with(std::string name, Integer value) && {
    if constexpr (std::same_as<Integer, bool>) {
      return add(std::move(name), value);
    } else {
      return add(std::move(name), static_cast<std::int64_t>(value));
    }
  }
  Draft&& with(std::string name, double value) && { return add(std::move(name), value); }
  Draft&& with(std::string name, std::string value) && { return add(std::move(name), std::move(value)); }
  Draft&& likely() &&;
  Draft&& on(std::vector<std::string> suspects) &&;
  Draft&& on_ports(Culprits culprits) &&;

 private:
  Draft&& add(std::string name, Evidence::Value value);
};

Draft error(std::string cause, std::string message, std::string fix);
Draft warning(std::string cause, std::string message, std::string fix);

/// The finding for a call that failed with `error_number`, when the caller knows no better cause.
Draft call_failed(std::string_view call, int error_number);

class Failure : public std::exception {
 public:
  explicit Failure(Finding finding) : finding_(std::move(finding)) {}
  const Finding& finding() const { return finding_; }
  const char* what() const noexcept override { return finding_.message.c_str(); }

 private:
  Finding finding_;
};

[[noreturn]] void fail(Finding finding);

/// Throws `call_failed` unless `result` is 0. Takes both conventions: an errno, or -1 with errno set.
void check_call(int result, std::string_view call);

/// Null unless the finding has a fact of that name and type.
template <class Value>
const Value* evidence_of(const Finding& finding, std::string_view name) {
  for (const Evidence& fact : finding.evidence) {
    if (fact.name == name) return std::get_if<Value>(&fact.value);
  }
  return nullptr;
}

/// The first finding that fails a run, or null.
const Finding* first_error(std::span<const Finding> findings);

/// Adds `finding` unless the list already says the same.
void add_once(Findings& findings, Finding finding);

/// The negative errno that mckey and udaddy end with.
int return_status(const Finding& finding);

std::string error_text(int error_number);

}  // namespace cm
