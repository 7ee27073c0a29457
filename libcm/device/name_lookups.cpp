#include "device/name_lookups.hpp"

#include <deque>
#include <map>
#include <mutex>
#include <thread>

#include "core/failure.hpp"
#include "device/interfaces.hpp"

namespace cm {
namespace {

constexpr unsigned most_threads = 8;

std::vector<Address> addresses_or_none(const std::string& name) {
  try {
    return resolve_name(name);
  } catch (const std::exception&) {
    // Whoever needs the address says so.
    return {};
  }
}

}  // namespace

struct NameLookups::Shared {
  void work() {
    std::unique_lock held(mutex);
    while (!waiting.empty()) {
      const std::string name = std::move(waiting.front());
      waiting.pop_front();
      held.unlock();
      std::vector<Address> addresses = addresses_or_none(name);
      held.lock();
      found[name] = std::move(addresses);
    }
    --threads;
  }

  std::mutex mutex;
  std::deque<std::string> waiting;
  std::map<std::string, std::optional<std::vector<Address>>> found;  ///< Unset while it is pending.
  unsigned threads = 0;
};

NameLookups::NameLookups() : shared_(std::make_shared<Shared>()) {}

NameLookups::~NameLookups() {
  const std::lock_guard held(shared_->mutex);
  shared_->waiting.clear();
}

void NameLookups::start(const std::string& name) {
  const std::lock_guard held(shared_->mutex);
  if (Address::parse(name) || !shared_->found.try_emplace(name).second) return;
  shared_->waiting.push_back(name);
  if (shared_->threads == most_threads) return;
  std::thread([shared = shared_] { shared->work(); }).detach();
  ++shared_->threads;
}

bool NameLookups::is_pending(const std::string& name) const {
  const std::lock_guard held(shared_->mutex);
  const auto entry = shared_->found.find(name);
  return entry != shared_->found.end() && !entry->second;
}

bool NameLookups::is_idle() const {
  const std::lock_guard held(shared_->mutex);
  return shared_->threads == 0;
}

std::vector<Address> NameLookups::addresses_of(const std::string& name) {
  const std::lock_guard held(shared_->mutex);
  const auto [entry, added] = shared_->found.try_emplace(name);
  if (added) entry->second = addresses_or_none(name);
  return entry->second.value_or(std::vector<Address>());
}

}  // namespace cm
