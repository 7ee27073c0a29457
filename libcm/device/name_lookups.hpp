// Looks up many names at once, on threads of its own, since a name server may take many seconds over each.
#pragma once

#include <memory>
#include <vector>

#include "core/address.hpp"

namespace cm {

class NameLookups {
 public:
  NameLookups();
  /// Does not wait for a lookup that is under way.
  ~NameLookups();

  /// Does nothing for a name that it has been given before.
  void start(const std::string& name);
  bool is_pending(const std::string& name) const;
  bool is_idle() const;
  /// Empty while it is pending, and if it has none. Only a name that was never started blocks.
  std::vector<Address> addresses_of(const std::string& name);

 private:
  struct Shared;
  std::shared_ptr<Shared> shared_;
};

}  // namespace cm
