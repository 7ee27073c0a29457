// Owning types for what C libraries hand out.
#pragma once

#include <unistd.h>

#include <cerrno>
#include <memory>
#include <utility>

#include "core/failure.hpp"

namespace cm {

template <auto Destroy>
struct Destroyer {
  template <class Object>
  void operator()(Object* object) const {
    Destroy(object);
  }
};

/// `Owned<ibv_pd, ibv_dealloc_pd>`. Members of these types are declared in the order that they depend on.
template <class Object, auto Destroy>
using Owned = std::unique_ptr<Object, Destroyer<Destroy>>;

/// Passes on what `call` returned, or throws its errno if that is null.
template <class Object>
Object* created(Object* object, std::string_view call) {
  if (object == nullptr) fail(call_failed(call, errno));
  return object;
}

class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() {
    if (number_ >= 0) ::close(number_);
  }

  int get() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }

 private:
  int number_ = -1;
};

}  // namespace cm
