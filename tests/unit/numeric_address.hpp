#pragma once

#include "core/address.hpp"

namespace cm {

inline Address ip(const char* text) {
  return Address::parse(text).value();
}

}  // namespace cm
